"""The HTTP port, as real clients see it. The protocol's corners are in tests/unit/http."""

import http.client
import json
import re
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from harness import wait_until

LONG_SELECTOR = '{host=~"' + "|".join(f"web-{number}" for number in range(100)) + '",service="' + "s" * 200 + '"}'


def curl(*arguments, stdin=None):
    command = ["curl", "--disable", "--silent", "--show-error", "--noproxy", "*", "--max-time", "20", *arguments]
    return subprocess.run(command, input=stdin, capture_output=True, text=True, check=True)


def open_socket(server):
    return socket.create_connection(("127.0.0.1", server.http_port), timeout=20)


def exchange(server, requests):
    """Sends the bytes, shuts down the sending half, and returns all that comes back."""
    with open_socket(server) as client:
        client.sendall(requests)
        client.shutdown(socket.SHUT_WR)
        return b"".join(iter(lambda: client.recv(65536), b""))


def statuses(answers):
    return [int(status) for status in re.findall(rb"HTTP/1\.1 (\d{3}) ", answers)]


def get(target):
    return f"GET {target} HTTP/1.1\r\nHost: 127.0.0.1\r\n\r\n".encode()


def assert_error(response, status):
    assert response.status == status
    assert response.headers.get_content_type() == "application/json"
    error = response.json()["error"]
    assert error["code"]
    assert error["message"]
    return error


@pytest.mark.parametrize("path", ["/healthz", "/readyz"])
def test_health_checks_answer(server, path):
    assert server.get(path).status == 200


def test_the_dashboard_and_all_it_refers_to_are_in_the_binary(server):
    page = server.get("/")
    assert page.status == 200
    assert page.headers.get_content_type() == "text/html"
    assert page.headers["X-Content-Type-Options"] == "nosniff"

    types = {".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}
    names = re.findall(r'(?:src|href)="(?!data:)([^"]+)"', page.text)
    assert {".js", ".css"} <= {Path(name).suffix for name in names}
    for name in names:
        assert not re.match(r"/|\w+:", name), "a path prefix needs relative URLs"
        asset = server.get("/" + name.removeprefix("./"))
        assert (asset.status, asset.headers.get_content_type()) == (200, types[Path(name).suffix])
        assert asset.body


@pytest.mark.parametrize("path", ["/nothing", "/api/v1/nothing", "/../CMakeLists.txt", "/%2e%2e/CMakeLists.txt"])
def test_an_unknown_path_is_a_json_404(server, path):
    assert_error(server.get(path), 404)


def test_a_wrong_method_is_told_the_right_one(server):
    response = server.request("POST", "/api/v1/tree", b"{}")
    assert_error(response, 405)
    assert "GET" in response.headers["Allow"]


def test_a_broken_escape_names_its_parameter(server):
    assert assert_error(server.get("/api/v1/tree?query=100%"), 400)["parameter"] == "query"


def test_head_gives_the_length_and_keeps_the_connection_in_step(server):
    connection = http.client.HTTPConnection("127.0.0.1", server.http_port, timeout=20)
    connection.request("HEAD", "/")
    head = connection.getresponse()
    head.read()
    first_socket = connection.sock

    connection.request("GET", "/")
    assert len(connection.getresponse().read()) == int(head.headers["Content-Length"]) > 0
    assert connection.sock is first_socket
    connection.close()


def test_curl_reuses_its_connection(server):
    urls = [f"{server.url}/api/v1/{route}" for route in ("tree", "services", "top")]
    report = curl("--write-out", "%{stderr}%{http_code}:%{num_connects} ", *urls).stderr
    assert report.split() == ["200:1", "200:0", "200:0"]


@pytest.mark.parametrize("version", ["--http1.0", "--http2"])
def test_curl_is_answered_whichever_version_it_offers(server, version):
    assert json.loads(curl(version, f"{server.url}/api/v1/tree").stdout)["total"] == 0


def test_curl_uploads_in_chunks_after_100_continue(server):
    trace = curl("--verbose", "--upload-file", "-", f"{server.url}/nothing", stdin="x" * 3_000_000).stderr
    assert "> Transfer-Encoding: chunked" in trace
    assert statuses(trace.encode()) == [100, 404]


def test_pipelined_answers_keep_their_order_across_workers(server):
    requests = get("/api/v1/tree") + get("/nothing") + get("/api/v1/top?limit=x") + get("/healthz")
    assert statuses(exchange(server, requests * 20)) == [200, 404, 400, 200] * 20


def test_a_long_query_is_served_and_an_endless_one_is_refused(server):
    assert server.api("tree", query=LONG_SELECTOR + " " * 2000)["total"] == 0
    assert_error(server.get("/api/v1/tree", query="x" * 100_000), 414)


def test_oversized_headers_and_bodies_are_refused(server):
    assert_error(server.request("GET", "/", headers={"Cookie": "x" * 100_000}), 431)
    assert_error(server.request("POST", "/", headers={"Content-Length": str(2**40)}), 413)


def test_garbage_gets_a_400_and_harms_nobody(server):
    assert statuses(exchange(server, bytes(range(256)))) == [400]
    assert server.get("/healthz").status == 200


def test_many_clients_at_once_are_all_answered(server):
    with ThreadPoolExecutor(16) as pool:
        assert list(pool.map(lambda _: server.api("tree")["total"], range(200))) == [0] * 200


def test_clients_that_leave_early_leave_nothing_behind(server):
    def socket_count():
        return sum(fd.is_socket() for fd in Path(f"/proc/{server.pid}/fd").iterdir())

    before = socket_count()
    for _ in range(100):
        with open_socket(server) as client:
            client.sendall(get("/api/v1/tree"))
    for _ in range(10):
        with connect(server.live_url(), proxy=None) as viewer:
            viewer.socket.shutdown(socket.SHUT_RDWR)

    wait_until(lambda: server.get("/api/v1/tree").status == 200, "the workers to catch up")
    wait_until(lambda: socket_count() == before, "the sockets to close")


def test_a_websocket_gets_a_tree_at_once_and_closes_cleanly(server):
    with connect(server.live_url(query=LONG_SELECTOR), proxy=None) as viewer:
        assert json.loads(viewer.recv(timeout=20))["total"] == 0
        viewer.send("x" * 100_000)
        assert viewer.ping().wait(20)
    assert viewer.close_code == 1000


def test_a_websocket_with_a_bad_query_fails_its_upgrade(server):
    with pytest.raises(InvalidStatus) as refusal:
        connect(server.live_url(query="{service="), proxy=None)
    assert refusal.value.response.status_code == 400
    assert json.loads(refusal.value.response.body)["error"]["parameter"] == "query"


def test_the_live_route_explains_itself_to_a_plain_request(server):
    response = server.get("/api/v1/live")
    assert response.status in (400, 426)
    assert "WebSocket" in response.json()["error"]["message"]
