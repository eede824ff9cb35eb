"""The collector's uplink against a server that goes away. A driver dictates the samples, so every count is exact."""

import contextlib
import random
import select
import socket
import subprocess
import tempfile
import threading
import time
from collections import Counter
from pathlib import Path

import pytest

from harness import BUILD, run_collector, running, start_collector, wait_until, wire, workload

DRIVER = BUILD / "tools" / "uplink-driver"
SECOND_US = 1_000_000


class Driver:
    def __init__(self, process, log):
        self.process = process
        self._log = log

    @property
    def stderr(self):
        return Path(self._log.name).read_text()

    def say(self, line):
        print(line, file=self.process.stdin, flush=True)
        assert self.process.stdout.readline() == "ok\n", self.stderr

    def finish(self):
        self.process.stdin.close()
        assert self.process.wait(30) == 0, self.stderr

    def kill(self):
        self.process.kill()
        self.process.wait()


@contextlib.contextmanager
def driving(address, *flags):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with (
        tempfile.NamedTemporaryFile("a") as log,
        running([DRIVER, "--server", address, *flags], stderr=log, **pipes) as process,
    ):
        yield Driver(process, log)


class Ledger:
    """Submits batches that straddle a moment, each with a function of its own, and checks both sides of it."""

    BEFORE, AFTER = 2, 3

    def __init__(self, server, moment):
        self.server = server
        self.moment = moment
        self.functions = []
        self._doomed = set()

    def submit(self, driver, batches=1):
        for _ in range(batches):
            self.functions.append(f"f{len(self.functions):05}")
            first_us = self.moment * SECOND_US - 3 * SECOND_US
            driver.say(f"batch {self.functions[-1]} {first_us} {self.BEFORE + self.AFTER} {2 * SECOND_US}")

    def _stored(self, start, end):
        functions = self.server.api("top", from_=start, until=end, limit=10_000)["functions"]
        return Counter({function["name"]: function["self"] for function in functions if function["self"]})

    def stored(self):
        return self._stored(self.moment - 10, self.moment + 10)

    def assert_stored_once(self):
        for start, count in ((self.moment - 10, self.BEFORE), (self.moment, self.AFTER)):
            stored = self._stored(start, start + 10)
            wanted = [function for function in self.functions if function in stored or function not in self._doomed]
            assert stored == dict.fromkeys(wanted, count)

    def kill_while_submitting(self, driver, spool, pause_seconds=0):
        """What was submitted before must survive. The batches that race with the kill may be lost, but not doubled."""
        first = len(self.functions)
        self.submit(driver)

        # The spool is written in order, so a trace of this batch shows that all before it are safe.
        marker = self.functions[first]
        wait_until(lambda: spool_holds(spool, marker), "the spool")
        time.sleep(pause_seconds)
        self.submit(driver, 5)
        driver.kill()
        self._doomed.update(self.functions[first:])

    def wait_for_all(self):
        wanted = len(self.functions) * (self.BEFORE + self.AFTER)
        wait_until(lambda: self.stored().total() >= wanted, "every sample to be stored")


@pytest.fixture(params=["noon", "midnight"])
def ledger(request, server):
    yesterday = (int(time.time()) // 86400 - 1) * 86400
    return Ledger(server, yesterday + (43200 if request.param == "noon" else 0))


class CuttingProxy:
    """Passes connections on to the server, and cuts each of the first few inside a frame of either side."""

    def __init__(self, server, cuts):
        self.cuts_left = cuts
        self._upstream = ("127.0.0.1", server.ingest_port)
        self._random = random.Random(1)
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self.address = f"127.0.0.1:{self._listener.getsockname()[1]}"

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._thread.join(5)
        self._listener.close()

    def _serve(self):
        with contextlib.suppress(OSError):  # The listener was shut down.
            while True:
                with self._listener.accept()[0] as collector, socket.create_connection(self._upstream) as server:
                    self._relay(collector, server)

    def _relay(self, collector, server):
        """A doomed connection first lets an answer through, so that the collector's back-off stays short."""
        victim, kind = [(collector, wire.Kind.BATCH), (server, wire.Kind.ANSWER)][self.cuts_left % 2]
        other = {collector: server, server: collector}
        unsent = {collector: b"", server: b""}
        server.sendall(collector.recv(len(wire.PREFACE), socket.MSG_WAITALL))
        answered = False

        while True:
            source = select.select([server, collector], [], [])[0][0]
            if not (data := source.recv(65536)):
                return
            unsent[source] += data

            while len(frames := unsent[source]) >= (size := int.from_bytes(frames[:4], "little") + 9):
                if self.cuts_left and answered and source is victim and frames[4] == kind:
                    other[source].sendall(frames[: self._random.randrange(1, size)])
                    self.cuts_left -= 1
                    return
                other[source].sendall(frames[:size])
                answered |= frames[4] == wire.Kind.ANSWER
                unsent[source] = frames[size:]


def shown(server):
    (collector,) = server.api("collectors")["collectors"]
    return collector


def spool_holds(spool, function):
    with contextlib.suppress(FileNotFoundError):
        return any(function.encode() in path.read_bytes() for path in spool.iterdir())


def test_samples_wait_for_a_server_that_is_not_up_yet(server, ledger):
    server.stop()
    with driving(f"localhost:{server.ingest_port}") as driver:
        ledger.submit(driver, 100)
        wait_until(lambda: "Connection refused" in driver.stderr, "the outage to be logged")
        server.start()
        ledger.wait_for_all()
        driver.finish()

        ledger.assert_stored_once()
        started, ended = driver.stderr.splitlines()
        assert "cannot send to the server at localhost:" in started
        assert "after an outage" in ended


def test_a_server_that_is_killed_or_stopped_under_load_counts_every_sample_once(server, ledger):
    chance = random.Random(1)
    with driving(server.ingest) as driver:
        for end in (server.kill, server.stop, server.kill, server.kill):
            ledger.submit(driver)
            ledger.wait_for_all()
            for _ in range(chance.randrange(5, 40)):
                ledger.submit(driver, 3)
                time.sleep(0.005)
            end()
            ledger.submit(driver, 5)
            server.start()
        driver.finish()
    ledger.assert_stored_once()


def test_connections_that_are_cut_inside_a_frame_count_every_sample_once(server, ledger):
    with CuttingProxy(server, cuts=8) as proxy, driving(proxy.address) as driver:
        wait_until(lambda: ledger.submit(driver, 2) or proxy.cuts_left == 0, "all the cuts", timeout=30)
        driver.finish()
    ledger.assert_stored_once()


def test_a_spool_outlives_collectors_that_never_reached_the_server(server, ledger, tmp_path):
    spool = tmp_path / "spool"
    server.stop()

    with driving(server.ingest, "--spool", spool) as driver:
        ledger.submit(driver, 20)
        ledger.kill_while_submitting(driver, spool)
    with driving(server.ingest, "--spool", spool, "--linger", "0") as driver:
        ledger.submit(driver, 20)
        driver.finish()
        assert "stay in the spool" in driver.stderr

    server.start()
    with driving(server.ingest, "--spool", spool) as driver:
        driver.finish()
    ledger.assert_stored_once()
    assert list(spool.iterdir()) == []


def test_a_collector_that_is_killed_while_it_sends_counts_every_sample_once(server, ledger, tmp_path):
    spool, chance = tmp_path / "spool", random.Random(1)

    for _ in range(12):
        with driving(server.ingest, "--spool", spool, "--spool-size", "256K") as driver:
            driver.say(f"clock {chance.choice([0, 7, -86400])}")
            ledger.submit(driver, 15)
            ledger.kill_while_submitting(driver, spool, chance.random() * 0.1)

    with driving(server.ingest, "--spool", spool) as driver:
        driver.finish()
    ledger.assert_stored_once()


@pytest.mark.parametrize("room", ["memory", "spool"])
def test_overflow_drops_the_oldest_and_the_server_is_told(server, ledger, room, tmp_path):
    flags = ["--buffer", "8K"] if room == "memory" else ["--spool", tmp_path / "spool", "--spool-size", "16K"]
    server.stop()

    with driving(server.ingest, *flags) as driver:
        ledger.submit(driver, 200)
        wait_until(lambda: "dropping the oldest" in driver.stderr, "the overflow to be logged")
        server.start()
        driver.finish()
        log = driver.stderr

    stored, dropped = ledger.stored(), shown(server)["samples_dropped"]
    assert dropped > 0
    assert stored.total() + dropped == 200 * 5
    assert [stored[function] for function in ledger.functions[-10:]] == [5] * 10
    assert f"{dropped} samples were dropped" in log


@pytest.mark.parametrize("error_seconds", [-5, 3 * 86400 + 7])
def test_a_wrong_clock_is_corrected_and_flagged(server, ledger, error_seconds):
    with driving(server.ingest) as driver:
        driver.say(f"clock {error_seconds}")
        ledger.submit(driver, 3)
        ledger.wait_for_all()
        wait_until(lambda: shown(server)["clock_wrong"], "the clock to be flagged")
        assert shown(server)["clock_correction_us"] == pytest.approx(-error_seconds * SECOND_US, abs=SECOND_US)
        assert "this host's clock is" in driver.stderr

        driver.say("clock 0")
        ledger.submit(driver, 3)
        driver.finish()

    ledger.assert_stored_once()
    assert not shown(server)["clock_wrong"]


def test_refused_samples_are_counted_and_block_nothing(server, ledger):
    with driving(server.ingest) as driver:
        driver.say(f"batch ancient {wire.now_us() - 1000 * wire.US_PER_DAY} 7 0")
        ledger.submit(driver, 3)
        driver.finish()
        assert "retention" in driver.stderr

    ledger.assert_stored_once()
    assert shown(server)["samples_refused"] == 7


def test_closing_does_not_wait_for_ever_on_a_silent_server():
    with socket.create_server(("127.0.0.1", 0)) as silent:
        address = f"127.0.0.1:{silent.getsockname()[1]}"
        with driving(address, "--linger", "200ms") as driver:
            driver.say(f"batch work {wire.now_us()} 7 0")
            driver.finish()
            assert "7 samples were not acknowledged" in driver.stderr


@pytest.mark.usefixtures("perf_events")
def test_the_real_collector_leaves_its_samples_to_the_next_one(server, tmp_path):
    spool = tmp_path / "spool"
    server.stop()

    with (
        running([workload("demo")], stdout=subprocess.DEVNULL) as target,
        start_collector(server, "--service", "first", "--spool", spool, "--pid", target.pid) as collector,
    ):
        wait_until(lambda: spool_holds(spool, "serve_request"), "samples to be spooled")
        second = run_collector(server, "--spool", spool, "--", "true", status=None)
        assert second.returncode != 0
        assert "another collector is using it" in second.stderr
        collector.kill()

    server.start()
    run_collector(server, "--service", "second", "--spool", spool, "--", "true")
    assert server.api("top", query='{service="first"}')["total"] > 0
    assert list(spool.iterdir()) == []
