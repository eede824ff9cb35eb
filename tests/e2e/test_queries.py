"""The query routes, on data whose right answers are known."""

import time
from datetime import UTC, datetime
from fractions import Fraction

import pytest

from harness import Server
from harness.stacks import store_ladder
from harness.wire import Client, Location, LocationKind, Profile, Sample, Thread

EXECUTABLE = 1
VERBATIM = 4


@pytest.fixture
def start() -> int:
    """A whole minute, a few minutes ago."""
    return (int(time.time()) // 60 - 5) * 60


def store(server: Server, *profiles: Profile) -> None:
    with Client(server.ingest) as client:
        client.store(*profiles)


def at(seconds: float) -> int:
    return round(seconds * 1_000_000)


def folded(server: Server, **parameters: object) -> list[str]:
    response = server.get("/api/v1/export", format="folded", **parameters)
    assert response.status == 200, response.text
    return sorted(response.text.splitlines())


def functions(server: Server, **parameters: object) -> dict[str, tuple[int, int]]:
    return {f["name"]: (f["self"], f["total"]) for f in server.api("top", **parameters)["functions"]}


def test_a_tree_is_in_preorder_with_the_heavier_sibling_first(server: Server):
    store(server, Profile([Sample("main;light", 1), Sample("main;heavy;leaf", 5), Sample("main", 2)], period=10))

    tree = server.api("tree")
    nodes = tree["nodes"]
    assert (tree["type"], tree["unit"], tree["total"], tree["samples"]) == ("cpu", "nanoseconds", 80, 8)
    assert [tree["frames"][frame]["name"] for frame in nodes["frame"][1:]] == ["main", "heavy", "leaf", "light"]
    assert nodes["parent"] == [-1, 0, 1, 2, 1]
    assert nodes["self"] == [0, 20, 0, 50, 10]
    assert nodes["total"] == [80, 80, 50, 50, 10]
    assert nodes["samples"] == [8, 8, 5, 5, 1]


def test_a_cut_tree_keeps_the_heaviest_nodes_and_its_totals(server: Server):
    store(server, Profile([Sample(f"main;f{weight}", weight) for weight in range(1, 101)]))

    tree = server.api("tree", max_nodes=4)
    assert tree["node_count"] == 102
    assert tree["nodes"]["total"] == [5050, 5050, 100, 99]
    assert tree["nodes"]["self"] == [0, 0, 100, 99]


def test_top_counts_a_recursive_function_once_a_stack(server: Server):
    store(server, Profile([Sample("main;walk;walk;visit;walk", 3), Sample("main;walk;visit", 2), Sample("main", 1)]))

    assert functions(server) == {"walk": (3, 5), "visit": (2, 5), "main": (1, 6)}
    assert list(functions(server, limit=1)) == ["walk"]
    assert list(functions(server, limit=1, sort="total")) == ["main"]


def test_builds_of_one_function_merge(server: Server):
    def build(program: str, libc: str, clone: str, rust_hash: str) -> Sample:
        in_program = {"module": f"/opt/{program}", "module_flags": EXECUTABLE, "build_id": program}
        return Sample(
            [
                Location(f"_ZN3app5serveEi{clone}", address=len(program), **in_program),
                Location(f"_ZN4core3fmt5write17h{rust_hash}E", **in_program),
                Location("memcpy", module=f"/lib/{libc}"),
            ]
        )

    old = build("api-1.0", "libc-2.31.so", "", "0123456789abcdef")
    new = build("api-1.10", "libc.so.6", ".constprop.0", "fedcba9876543210")
    store(server, Profile([old, new]))

    assert folded(server) == ["app::serve(int);core::fmt::write;memcpy 2"]
    symbols = {f["name"]: f.get("symbol") for f in server.api("top")["functions"]}
    assert symbols["app::serve(int)"].startswith("_ZN3app5serveEi")
    assert symbols["memcpy"] is None


def test_the_same_name_in_two_libraries_and_verbatim_names_stay_apart(server: Server):
    locations = [
        Location("init", module="liba.so"),
        Location("init", module="libb.so"),
        Location("work.part.0", flags=VERBATIM),
        Location("work.part.1", flags=VERBATIM),
    ]
    store(server, Profile([Sample([location]) for location in locations]))

    found = {(f["name"], f["module"]) for f in server.api("top")["functions"]}
    assert found == {("init", "liba.so"), ("init", "libb.so"), ("work.part.0", ""), ("work.part.1", "")}


def test_what_is_lost_cut_or_unnamed_is_reported(server: Server):
    unnamed = [Location(module="/lib/libz.so.1", address=0x1200 + offset, function_offset=offset) for offset in (4, 9)]
    samples = [
        Sample("main", 100),
        Sample([Location(kind=LocationKind.LOST)], 1),
        Sample([Location(kind=LocationKind.TRUNCATED), "deep"], 2),
        *(Sample(["main", location], 2) for location in unnamed),
    ]
    store(server, Profile(samples))

    assert server.api("tree")["quality"] == {"lost": 1, "truncated": 2, "unnamed": 4, "over_budget": 0}
    assert folded(server) == ["[lost] 1", "[truncated];deep 2", "main 100", "main;libz.so.1+0x1200 4"]


def test_names_stay_text(server: Server):
    store(server, Profile([Sample([Location(b'</script>"\\\n\x1b\xff'), "<[u8; 4]>::len"])]))

    assert set(functions(server)) == {'</script>"\\\n\x1b\ufffd', "<[u8; 4]>::len"}
    assert folded(server) == ['</script>"\\\ufffd\ufffd\ufffd;<[u8: 4]>::len 1']


def test_weights_are_exact_beyond_64_bits_and_below_one(server: Server):
    largest = 2**63 - 1
    store(server, Profile([Sample("main", largest) for _ in range(5)], service="huge"))
    store(server, Profile([Sample("main", 4), Sample("main;half", 3)], service="thirds", period=Fraction(1, 6)))

    for _ in range(2):
        assert server.api("tree", query="huge")["total"] == 5 * largest
        assert folded(server, query="thirds") == ["main 0.666667", "main;half 0.5"]
        server.restart()


def test_a_stack_of_any_depth_is_answered(server: Server):
    store(server, Profile([Sample(["recurse"] * 50_000)]))

    assert functions(server) == {"recurse": (1, 1)}
    assert server.api("tree")["node_count"] == 50_001


@pytest.mark.parametrize(
    ("query", "total"),
    [
        ("", 15),
        ("{}", 15),
        ("api", 7),
        ('api{host="web-1"}', 1),
        ('{ service = "api" , host != "web-1", }', 6),
        (r'{host=~"web-\d"}', 11),
        ('{host=~"web"}', 0),
        ("{host!~'web-.*'}", 4),
        ('{zone=""}', 14),
        (r'{zone="a \"b\" \\"}', 1),
        ('{service="absent"}', 0),
    ],
)
def test_selectors(server: Server, query: str, total: int):
    store(
        server,
        Profile([Sample("f", 1)], service="api", labels={"host": "web-1", "zone": 'a "b" \\'}),
        Profile([Sample("f", 2)], service="api", labels={"host": "web-2"}),
        Profile([Sample("f", 4)], service="api", labels={"host": "db-1"}),
        Profile([Sample("f", 8)], service="jobs", labels={"host": "web-1"}),
    )
    assert [server.api(route, query=query)["total"] for route in ("tree", "top", "timeline")] == [total] * 3


def test_threads_and_sample_labels_select(server: Server):
    main, pool = Thread(10, 10, "main", "api"), Thread(10, 11, "pool-1", "api")
    samples = [
        Sample("accept", 1, thread=main),
        Sample("handle", 2, thread=pool, labels={"route": "/a"}),
        Sample("handle", 4, thread=Thread(20, 20, "main", "cron"), labels={"route": "/b"}),
    ]
    store(server, Profile(samples, labels={"host": "h"}))
    totals = {'{pid="10"}': 3, '{tid!="10"}': 6, '{thread=~"pool.*"}': 2, '{process="cron"}': 4, '{route="/a"}': 2}

    for _ in range(2):  # From the journal, and then from the detail file.
        assert {query: server.api("tree", query=query)["total"] for query in totals} == totals
        assert server.api("labels")["labels"] == ["host", "route", "service"]
        assert server.api("labels/thread/values")["values"] == ["main", "pool-1"]
        assert server.api("labels/route/values", query='{pid="20"}')["values"] == ["/b"]
        server.restart()


def test_a_query_that_needs_missing_detail_says_so(tmp_path):
    with Server(tmp_path, "--detail-retention", "0") as server:
        store(server, Profile([Sample("f", thread=Thread(1, 1))]))

        assert server.api("tree")["warnings"] == []
        answer = server.api("tree", query='{pid="1"}')
        assert (answer["total"], [w["code"] for w in answer["warnings"]]) == (0, ["detail_expired"])


def test_a_range_is_widened_to_slots_unless_it_is_exact(server: Server, start: int):
    store(server, Profile([Sample("f", 2**i, at(start + offset)) for i, offset in enumerate([-1, 0, 4.5, 9, 10])]))

    widened = server.api("tree", from_=start + 3, until=start + 5)
    assert (widened["from"], widened["until"], widened["total"]) == (start, start + 10, 14)
    exact = server.api("tree", from_=f"{start}.25", until=start + 9, exact="true")
    assert (exact["from"], exact["until"], exact["total"]) == (start + 0.25, start + 9, 4)
    assert server.api("tree", from_=datetime.fromtimestamp(start, UTC).isoformat())["total"] == 30
    assert server.api("tree", from_="now-1m")["total"] == 0
    assert server.api("tree", from_=0, until="now+1w")["total"] == 31


def test_a_timeline_has_aligned_steps_and_the_trees_total(server: Server, start: int):
    store(server, Profile([Sample("f", 2**i, at(start + offset)) for i, offset in enumerate([5, 15, 25, 70, 130])]))

    timeline = server.api("timeline", from_=start + 10, until=start + 130, step=60)
    assert (timeline["start"], timeline["step"], timeline["values"], timeline["total"]) == (start, 60, [6, 8, 0], 14)
    assert server.api("timeline", from_=start + 4, until=start + 6, step="500ms", exact=1)["values"] == [0, 0, 1, 0]


def test_a_gauge_is_the_average_of_its_total(server: Server, start: int):
    def heap(host: str, *readings: tuple[int, int]) -> Profile:
        samples = [Sample("alloc", value, at(start + offset)) for offset, value in readings]
        return Profile(samples, labels={"host": host}, type="inuse_space", unit="bytes", gauge=True, uncounted=True)

    store(server, heap("a", (0, 100), (10, 200), (40, 0)), heap("b", (10, 600)))

    assert server.api("tree")["total"] == 300
    assert folded(server, query='{host="b"}') == ["alloc 600"]
    assert server.api("timeline", from_=start, until=start + 60, step=30)["values"] == [450, 0]


def test_types_never_mix_and_have_a_default(server: Server):
    store(server, Profile([Sample("f", 1)], service="a", type="alloc", unit="bytes"))
    store(server, Profile([Sample("f", 2)], service="b", type="alloc", unit="count"))

    assert [(t["name"], t["unit"]) for t in server.api("types")["types"]] == [
        ("alloc", "bytes"),
        ("alloc:count", "count"),
    ]
    assert server.api("tree", query="b")["type"] == "alloc:count"
    error = server.get("/api/v1/tree").json()["error"]
    assert error["parameter"] == "type"
    assert "alloc, alloc:count" in error["message"]

    store(server, Profile([Sample("f", 4)], service="c"))
    assert server.api("tree")["total"] == 4


def test_lists_hold_what_has_data_in_the_range(server: Server, start: int):
    store(
        server,
        Profile([Sample("f", 3, at(start))], service="web", labels={"host": "b", "pod": "p"}, period=2),
        Profile([Sample("f", 1, at(start + 60))], service="api", labels={"host": "a"}),
    )

    services = server.api("services")["services"]
    assert [(s["name"], s["types"][0]["total"]) for s in services] == [("api", 1), ("web", 6)]
    assert server.api("labels/host/values")["values"] == ["a", "b"]
    assert server.api("labels/service/values", from_=start + 30)["values"] == ["api"]
    assert server.api("labels", query="api")["labels"] == ["host", "service"]
    assert server.api("series", until=start + 30)["series"] == [
        {"service": "web", "type": "cpu", "unit": "nanoseconds", "labels": {"host": "b", "pod": "p"}}
    ]


@pytest.mark.parametrize(
    ("route", "parameter", "value", "position"),
    [
        ("tree", "query", '{service="a"', 12),
        ("tree", "query", "{service=a}", 9),
        ("top", "query", '{é="a"}', 1),
        ("services", "query", '{a="é", b=~"x\\\\(y(("}', 19),
        ("labels", "query", '{a="b} ', 3),
        ("types", "from", "yesterday", None),
        ("tree", "from", "now+1h", None),
        ("tree", "until", "1700000000000", None),
        ("tree", "until", "2026-02-30T00:00:00Z", None),
        ("tree", "max_nodes", "0", None),
        ("tree", "exact", "maybe", None),
        ("top", "limit", "ten", None),
        ("timeline", "step", "7", None),
        ("export", "format", "xml", None),
    ],
)
def test_a_bad_query_names_the_parameter(server: Server, route: str, parameter: str, value: str, position: int | None):
    response = server.get(f"/api/v1/{route}", **{parameter: value})

    error = response.json()["error"]
    assert (response.status, error["parameter"], error.get("position")) == (400, parameter, position)
    assert error["message"].startswith(f"{parameter}: ")


def test_a_pathological_pattern_is_stopped(server: Server):
    store(server, Profile([Sample("f")], labels={"host": "a" * 200 + "!"}))

    response = server.get("/api/v1/tree", query='{host=~"(a+)+"}')
    assert response.status == 400
    assert "takes too long" in response.json()["error"]["message"]


def test_a_query_has_a_deadline(tmp_path):
    with Server(tmp_path, "--query-timeout", "1ms") as server:
        store(server, Profile([Sample([f"f{i}" for i in range(60_000)])]))

        response = server.get("/api/v1/top")
        assert (response.status, response.json()["error"]["code"]) == (503, "deadline_exceeded")


def test_a_query_beyond_its_memory_keeps_its_total_and_says_so(tmp_path):
    with Server(tmp_path, "--max-memory", "128M") as server:
        for service in "abcd":
            store(server, Profile([Sample([f"{service}{i}"] * 400) for i in range(200)], service=service))

        answer = server.api("top")
        assert answer["total"] == 800
        assert 0 < answer["quality"]["over_budget"] < 800
        assert [warning["code"] for warning in answer["warnings"]] == ["query_over_budget"]
        assert server.api("top", query="d")["quality"]["over_budget"] == 0
        assert len(server.api("tree", query="d", max_nodes=80_000)["nodes"]["parent"]) == 32_768


@pytest.mark.parametrize(
    ("route", "parameters"),
    [
        ("tree", {"transform": "hide:g"}),
        ("breakdown", {"by": "function"}),
        ("samples", {}),
        ("diff", {"inverted": "true", "max_nodes": 100_000, "base_query": "ladder"}),
    ],
)
def test_the_deadline_holds_among_deep_stacks(tmp_path, route: str, parameters: dict):
    with Server(tmp_path, "--query-timeout", "300ms") as server:
        store_ladder(server, 130_000)

        assert server.get(f"/api/v1/{route}", **parameters).json()["error"]["code"] == "deadline_exceeded"


def test_names_and_answers_keep_to_the_querys_memory(tmp_path):
    with Server(tmp_path, "--max-memory", "128M") as server:
        store(server, Profile([Sample([Location(module="<" * 4000, address=i)]) for i in range(2000)]))

        answer = server.api("top", limit=2)
        assert (answer["total"], [warning["code"] for warning in answer["warnings"]]) == (2000, ["query_over_budget"])
        assert answer["functions"][0]["self"] == answer["quality"]["over_budget"] > 1

        for route in ("top", "tree", "samples", "diff"):
            response = server.get(f"/api/v1/{route}", limit=2000)
            assert (response.status, response.json()["error"]["code"]) == (422, "too_large"), route


@pytest.mark.parametrize(("name", "value"), [("end", "now-1d"), ("until", "now-1d"), ("type", ""), ("query", "b")])
def test_a_deletion_refuses_what_it_would_have_to_ignore(server: Server, name: str, value: str):
    store(server, Profile([Sample("f")], service="a"))

    response = server.request("DELETE", f"/api/v1/series?query=a&{name}={value}")
    assert (response.status, response.json()["error"]["parameter"]) == (400, name)
    assert server.delete("/api/v1/series", query="a", type="cpu").json() == {"deleted_series": 1}
