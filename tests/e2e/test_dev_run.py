"""`./dev run`, on a terminal of its own."""

import contextlib
import fcntl
import http.client
import json
import os
import pty
import re
import signal
import socket
import subprocess
import termios
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import pytest

from harness import BUILD, ROOT, clean_environment, running, wait_until, workload

CTRL_C = b"\x03"
BUILD_SECONDS = 300


class Terminal:
    def __init__(self, process, fd):
        self.process = process
        self.fd = fd
        self.screen = ""

    def type(self, keys):
        os.write(self.fd, keys)

    def expect(self, pattern, timeout=20):
        def search():
            with contextlib.suppress(OSError):  # Nothing to read, or nobody left to write.
                self.screen += os.read(self.fd, 65536).decode(errors="replace")
            return re.search(pattern, self.screen)

        return wait_until(search, pattern, timeout)[0]

    def link(self):
        return urlsplit(self.expect(r"http://\S+from=now-5m", BUILD_SECONDS))


def processes_with(variable):
    found = []
    for environment in Path("/proc").glob("[0-9]*/environ"):
        with contextlib.suppress(OSError):
            if variable.encode() in environment.read_bytes().split(b"\0"):
                found.append(int(environment.parent.name))
    return found


@pytest.fixture
def dev_run(tmp_path, perf_events):
    """Starts `./dev run ARGUMENTS`. It has to end, and to leave no process behind."""
    data = tmp_path / "data"
    variables = clean_environment(
        STACKWELL_BUILD=str(BUILD),
        STACKWELL_DATA=str(data),
        STACKWELL_HTTP="127.0.0.1:0",
        STACKWELL_INGEST="127.0.0.1:0",
    )
    ours, theirs = pty.openpty()
    os.set_blocking(ours, False)

    def take_terminal():
        fcntl.ioctl(0, termios.TIOCSCTTY)
        signal.signal(signal.SIGINT, signal.SIG_DFL)  # A test run in the background inherits it ignored.

    def start(*arguments):
        streams = {"stdin": theirs, "stdout": theirs, "stderr": theirs}
        command = [ROOT / "dev", "run", *arguments]
        process = stack.enter_context(
            running(command, cwd=tmp_path, env=variables, preexec_fn=take_terminal, **streams)
        )
        terminal = Terminal(process, ours)
        stack.callback(lambda: print(terminal.screen))
        return terminal

    with contextlib.ExitStack() as stack:
        stack.callback(os.close, ours)
        stack.callback(os.close, theirs)
        yield start
        assert processes_with(f"STACKWELL_DATA={data}") == []


def function_names(link):
    """What the link's own query finds."""
    with contextlib.closing(http.client.HTTPConnection(link.netloc, timeout=20)) as connection:
        connection.request("GET", f"/api/v1/top?{link.query}&limit=1000")
        return {function["name"] for function in json.load(connection.getresponse())["functions"]}


def test_the_demo_is_profiled_until_ctrl_c(dev_run):
    terminal = dev_run()
    link = terminal.link()
    assert parse_qs(link.query)["query"] == ['{service="demo"}']
    wait_until(lambda: "serve_request" in function_names(link), "the demo's samples")

    terminal.type(CTRL_C)
    assert terminal.process.wait(20) == 0


def test_a_command_keeps_its_folder_and_terminal_and_the_dashboard_outlives_it(dev_run, tmp_path):
    script = tmp_path / 'my "app"'
    script.write_text('#!/bin/sh\nread -r word\necho "read $word in $PWD"\n"$1" 0.5\nexit 3\n')
    script.chmod(0o755)

    terminal = dev_run("--", f"./{script.name}", workload("demo"))
    link = terminal.link()
    terminal.type(b"hello\n")
    terminal.expect(re.escape(f"read hello in {tmp_path}"))
    terminal.expect("ended with status 3")
    assert function_names(link)

    terminal.type(CTRL_C)
    assert terminal.process.wait(20) == 3


def test_the_first_ctrl_c_is_the_commands(dev_run):
    terminal = dev_run("--", "sh", "-c", "trap 'exit 7' INT; echo waiting; while :; do sleep 0.05; done")
    link = terminal.link()
    terminal.expect("waiting")
    terminal.type(CTRL_C)
    terminal.expect("ended with status 7")
    function_names(link)  # The server still answers.

    terminal.type(CTRL_C)
    assert terminal.process.wait(20) == 7


def test_sigterm_ends_the_command_and_its_children(dev_run):
    terminal = dev_run("--", "sh", "-c", "trap '' HUP; sleep 600 & echo waiting; wait")
    terminal.link()
    terminal.expect("waiting")
    terminal.process.terminate()
    assert terminal.process.wait(20) == 128 + signal.SIGTERM


def test_a_missing_command_ends_the_run(dev_run):
    terminal = dev_run("--", "./missing")
    terminal.expect("No such file", BUILD_SECONDS)
    assert terminal.process.wait(20) == 127


def test_a_taken_port_gives_way_to_a_free_one():
    def address_for(port):
        script = f"say() {{ :; }}; source tools/run.sh; local_address {port}"
        return subprocess.check_output(["bash", "-c", script], cwd=ROOT, text=True).strip()

    with socket.socket() as holder:
        holder.bind(("127.0.0.1", 0))
        port = holder.getsockname()[1]
        assert address_for(port) == f"127.0.0.1:{port}"
        holder.listen()
        assert address_for(port) == "127.0.0.1:0"
