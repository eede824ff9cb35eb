"""Starting and stopping the server."""

import os
import signal
import socket
import subprocess

import pytest
from websockets.exceptions import ConnectionClosedOK
from websockets.sync.client import connect

from harness import STACKWELL, Server, clean_environment, running

FREE_PORTS = ["--http", "127.0.0.1:0", "--ingest", "127.0.0.1:0"]
EXIT_USAGE = 2

# Root ignores permissions unless it gives up this capability.
OBEYING_PERMISSIONS = (
    ["setpriv", "--bounding-set=-dac_override", "--inh-caps=-dac_override"] if os.geteuid() == 0 else []
)


def stackwell(*arguments, prefix=(), **variables):
    command = [*prefix, STACKWELL, *arguments]
    return subprocess.run(command, env=clean_environment(**variables), capture_output=True, text=True, timeout=20)


def serve(data, *flags, **keywords):
    return stackwell("serve", "--data", data, *FREE_PORTS, *flags, **keywords)


def assert_one_line(result, *parts, status=1):
    assert result.returncode == status, result.stderr
    assert result.stdout == ""
    [line] = result.stderr.splitlines()
    for part in parts:
        assert str(part) in line


def test_it_reports_its_version_and_addresses(server):
    status = server.api("status")
    assert status["version"] == server.version == stackwell("--version").stdout.strip()
    assert status["ingest"] == server.ingest


def test_help_lists_the_commands_and_their_flags():
    overview, details = stackwell("--help"), stackwell("serve", "--help")
    assert (overview.returncode, details.returncode) == (0, 0)
    assert "serve" in overview.stdout
    assert all(flag in details.stdout for flag in ("--data", "--http", "--ingest"))


def test_a_missing_data_folder_is_made(tmp_path):
    with Server(tmp_path / "not" / "yet there") as server:
        assert server.data.is_dir()
        assert server.get("/readyz").status == 200


@pytest.mark.parametrize("flag", ["--http", "--ingest"])
def test_a_port_in_use_is_named(tmp_path, flag):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        address = f"127.0.0.1:{taken.getsockname()[1]}"
        assert_one_line(serve(tmp_path, flag, address), address, "in use")


def test_a_data_folder_that_is_a_file_is_named(tmp_path):
    data = tmp_path / "file"
    data.write_text("precious")
    assert_one_line(serve(data), data, "Not a directory")
    assert data.read_text() == "precious"


def test_an_unwritable_data_folder_is_named(tmp_path):
    data = tmp_path / "data"
    data.mkdir(mode=0o555)
    assert_one_line(serve(data, prefix=OBEYING_PERMISSIONS), data, "Permission denied")


@pytest.mark.parametrize("part", ["", "segments", "lock"])
def test_a_data_folder_that_became_unwritable_is_named(server, part):
    server.stop()
    subprocess.run(["chmod", "-R", "a-w", server.data / part], check=True)
    try:
        assert_one_line(serve(server.data, prefix=OBEYING_PERMISSIONS), server.data, "Permission denied")
    finally:
        subprocess.run(["chmod", "-R", "u+w", server.data], check=True)


def test_a_second_server_is_locked_out(server):
    assert_one_line(serve(server.data), server.data, "another")
    assert server.api("tree")["total"] == 0


def test_a_killed_server_leaves_neither_lock_nor_ports_taken(server):
    with socket.create_connection(("127.0.0.1", server.http_port)):
        server.kill()
        server.start()
    assert server.get("/readyz").status == 200


@pytest.mark.parametrize(
    ("flags", "named"),
    [
        (["--no-such-flag"], "--no-such-flag"),
        (["--http"], "--http"),
        (["stray"], "stray"),
    ],
)
def test_a_bad_command_line_is_named_and_makes_nothing(tmp_path, flags, named):
    assert_one_line(serve(tmp_path / "data", *flags), named, status=EXIT_USAGE)
    assert not (tmp_path / "data").exists()


@pytest.mark.parametrize("address", ["127.0.0.1", "127.0.0.1:99999"])
def test_a_bad_address_is_shown_with_the_right_form(tmp_path, address):
    result = serve(tmp_path, "--ingest", address)
    assert result.returncode in (1, EXIT_USAGE)
    assert_one_line(result, address, "HOST:PORT", status=result.returncode)


def test_an_unknown_command_is_named():
    assert_one_line(stackwell("srve"), "srve", status=EXIT_USAGE)


@pytest.mark.parametrize("signal_number", [signal.SIGTERM, signal.SIGINT])
def test_variables_start_it_and_a_signal_stops_it(tmp_path, signal_number):
    data = tmp_path / "data"
    variables = clean_environment(
        STACKWELL_DATA=str(data), STACKWELL_HTTP="127.0.0.1:0", STACKWELL_INGEST="127.0.0.1:0"
    )
    with running([STACKWELL, "serve"], env=variables, stdout=subprocess.PIPE, cwd=tmp_path) as process:
        assert "dashboard on" in process.stdout.readline()
        process.send_signal(signal_number)
        assert process.wait(20) == 0
        assert process.stdout.read() == ""
    assert data.is_dir()


def test_sigterm_ends_open_connections_of_every_kind(server):
    http = ("127.0.0.1", server.http_port)
    with (
        socket.create_connection(http) as idle,
        socket.create_connection(http) as uploading,
        socket.create_connection(http) as querying,
        socket.create_connection(("127.0.0.1", server.ingest_port)),
        connect(server.live_url(), proxy=None) as viewer,
    ):
        viewer.recv(timeout=20)
        uploading.sendall(b"POST / HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Length: 100\r\n\r\nhalf")
        querying.sendall(b"GET /api/v1/tree HTTP/1.1\r\nHost: 127.0.0.1\r\n\r\n" * 500)
        assert querying.recv(12) == b"HTTP/1.1 200"

        server.stop()

        assert idle.recv(1) == b""
        with pytest.raises(ConnectionClosedOK) as closed:
            while True:
                viewer.recv(timeout=20)
        assert closed.value.rcvd.code == 1001
