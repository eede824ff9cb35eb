"""/api/v1/live."""

import json
from contextlib import ExitStack

import pytest
from websockets.exceptions import InvalidStatus
from websockets.sync.client import ClientConnection, connect

from harness import Server
from harness.stacks import store_ladder
from harness.wire import Client, Profile, Sample


def watch(server: Server, **parameters: object) -> ClientConnection:
    return connect(server.live_url(**parameters), proxy=None, max_size=None, max_queue=1, close_timeout=0)


def await_total(viewer: ClientConnection, total: int) -> int:
    """Gives how many messages it took."""
    totals: list[int] = []
    while total not in totals:
        totals.append(json.loads(viewer.recv(timeout=20))["total"])
    assert totals == sorted(totals)
    return len(totals)


def test_a_viewer_gets_the_tree_at_once_and_after_each_batch(server: Server):
    with watch(server, query='{service="api"}', until="now+1h", from_="now-1h") as viewer:
        assert json.loads(viewer.recv(timeout=20))["total"] == 0

        with Client(server.ingest) as client:
            client.store(Profile([Sample("main;hot", 3)], service="api"), Profile([Sample("other")], service="jobs"))
            await_total(viewer, 3)
            client.store(Profile([Sample("main;new", 2)], service="api"))
            await_total(viewer, 5)


def test_a_viewer_that_joins_late_gets_the_same_answer_as_rest(server: Server):
    with Client(server.ingest) as client:
        client.store(Profile([Sample("main;hot", 3)]))
    fixed = {"from_": 0, "until": 4_000_000_000}

    with watch(server, **fixed) as first:
        assert json.loads(first.recv(timeout=20)) == server.api("tree", **fixed)
        with watch(server, **fixed) as second:
            assert json.loads(second.recv(timeout=20)) == server.api("tree", **fixed)


def test_a_slow_viewer_skips_updates_and_holds_up_nobody(server: Server):
    updates = 12
    wide = [Sample(f"{i}{'x' * 2000}") for i in range(4000)]  # 8 MB a message, more than a socket buffers.

    with Client(server.ingest) as client, ExitStack() as viewers:
        for first in range(0, len(wide), 1000):
            client.store(Profile(wide[first : first + 1000]))
        slow, quick = (viewers.enter_context(watch(server)) for _ in range(2))

        for update in range(1, updates + 1):
            client.store(Profile([Sample("main")]))
            await_total(quick, len(wide) + update)
        assert await_total(slow, len(wide) + updates) < updates


def test_a_slow_query_holds_up_neither_other_viewers_nor_the_servers_end(server: Server):
    store_ladder(server, 130_000)

    with watch(server, query="ladder", transform=["hide:g"] * 32), watch(server, query="test") as viewer:
        with Client(server.ingest) as client:
            client.store(Profile([Sample("main")]))
        await_total(viewer, 1)
        assert server.api("top", query="test")["total"] == 1
        server.restart()


def test_a_query_that_cannot_finish_is_answered_with_its_error(tmp_path):
    with Server(tmp_path, "--query-timeout", "100ms") as server:
        store_ladder(server, 130_000)

        with watch(server, transform="hide:g") as viewer:
            assert json.loads(viewer.recv(timeout=20))["error"]["code"] == "deadline_exceeded"


@pytest.mark.parametrize(("parameter", "value"), [("query", "{a}"), ("max_nodes", "-1"), ("from", "then")])
def test_a_bad_query_fails_the_upgrade(server: Server, parameter: str, value: str):
    with pytest.raises(InvalidStatus) as refusal, watch(server, **{parameter: value}):
        pass

    assert refusal.value.response.status_code == 400
    assert json.loads(refusal.value.response.body)["error"]["parameter"] == parameter
