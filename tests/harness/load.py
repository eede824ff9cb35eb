"""Runs `stackwell-load`, and compares what a server holds with what it acknowledged."""

import contextlib
import json
import random
import re
import subprocess
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness.paths import BUILD
from harness.process import Word, running, wait_until
from harness.server import Server

LOAD = BUILD / "tools" / "stackwell-load"
REFERENCE_RATE = 15_200
HOUR = 3600
DAY = 24 * HOUR
MASK = 2**64 - 1
FUNCTION_NUMBER = re.compile(r"_f(\d+)")

Report = dict[str, Any]


def last_midnight(with_room: int = 0) -> int:
    """The latest UTC midnight that is at least so many seconds ago."""
    return (int(time.time()) - with_room) // DAY * DAY


@dataclass(frozen=True)
class Load:
    process: subprocess.Popen[str]

    @property
    def is_running(self) -> bool:
        return self.process.poll() is None

    def wait(self) -> Report:
        """It ends by its own --timeout at the latest."""
        stdout, stderr = self.process.communicate()
        assert self.process.returncode == 0, f"the load ended with status {self.process.returncode}:\n{stderr}"
        return json.loads(stdout)

    def stop(self) -> Report:
        self.process.terminate()
        return self.wait()


@contextlib.contextmanager
def start_load(server: Server, **options: Word) -> Iterator[Load]:
    """`with start_load(server, hosts=10, pod_life="5m") as load:`. See `stackwell-load --help`."""
    flags = [word for name, value in options.items() for word in ("--" + name.replace("_", "-"), value)]
    with running([LOAD, "--port", server.ingest_port, *flags], stdout=subprocess.PIPE, stderr=subprocess.PIPE) as load:
        yield Load(load)


def run_load(server: Server, **options: Word) -> Report:
    with start_load(server, **options) as load:
        return load.wait()


def settle(server: Server) -> dict[str, Any]:
    """Waits until all that has ended is sealed and rolled up, and gives the store's status."""
    time.sleep(3.1)  # The status is renewed every two to three seconds.
    wait_until(lambda: server.api("status")["store"]["pending_work"] == 0, "sealing and rollups", timeout=180)
    return server.api("status")["store"]


def selector(service: str) -> str:
    return f'{{service="{service}"}}'


def tree_checksum(tree: dict[str, Any]) -> int:
    """The sum over all samples of a hash of their stacks' functions, as tests/load/program.h defines it."""
    nodes = tree["nodes"]
    assert len(nodes["parent"]) == tree["node_count"], "the tree was cut"
    functions = [int(FUNCTION_NUMBER.findall(frame["name"])[0]) for frame in tree["frames"]]

    hashes = [0]
    checksum = 0
    for parent, frame, samples in zip(nodes["parent"][1:], nodes["frame"][1:], nodes["samples"][1:], strict=True):
        mixed = (hashes[parent] + functions[frame] + 1) * 0x9E3779B97F4A7C15 & MASK
        hashes.append(mixed ^ mixed >> 29)
        checksum += samples * (hashes[-1] - hashes[parent])  # These samples do not end at the parent after all.
    return checksum & MASK


def check_totals(server: Server, report: Report, **parameters: object) -> None:
    """Every acknowledged sample is there, once. Unless `parameters` say otherwise, in the range since the start."""
    assert report["samples"] > 0
    for service, sent in report["services"].items():
        question = {"from_": report["start"], "query": selector(service), "max_nodes": 1} | parameters
        found = server.api("tree", **question)["samples"]
        assert found == sent["samples"], f"{service} has {found} samples, and {sent['samples']} were acknowledged"


def check_stacks(server: Server, report: Report, matchers: str = "", **parameters: object) -> None:
    """The same, and each sample has the stack that it was sent with."""
    assert report["samples"] > 0
    for service, sent in report["services"].items():
        question = {"from_": report["start"], "query": f'{{service="{service}"{matchers}}}'} | parameters
        tree = server.api("tree", max_nodes=262_144, **question)
        found = tree["samples"]
        assert found == sent["samples"], f"{service} has {found} samples, and {sent['samples']} were acknowledged"
        assert tree_checksum(tree) == sent["checksum"], f"{service} has other stacks than were acknowledged"


def check_detail(server: Server, report: Report) -> None:
    """The same from the detail: a matcher for the thread makes the server read single samples."""
    check_stacks(server, report, ',tid!="0"')


def kill_under_load(server: Server, kills: int, longest_life: float, seed: int, **options: Word) -> Report:
    """Kills and restarts the server at random moments. Most lives are short, and a few reach sealing and rollups."""
    moments = random.Random(seed)
    with start_load(server, seed=seed, **options) as load:
        wait_until(lambda: server.api("status")["collectors"]["samples_stored"], "the first samples")
        for _ in range(kills):
            time.sleep(longest_life * moments.random() ** 5)
            assert load.is_running, f"the load ended before the last kill: {load.wait()}"
            server.kill()
            server.start()
        return load.stop()


def folder_bytes(folder: Path) -> int:
    """Measured from outside, while files come and go."""
    total = 0
    for path in folder.rglob("*"):
        with contextlib.suppress(FileNotFoundError):
            total += path.stat().st_size
    return total


def answer_seconds(server: Server, path: str, **parameters: object) -> float:
    """How long a request takes, which must succeed."""
    began = time.perf_counter()
    response = server.get(path, **parameters)
    assert response.status == 200, f"{path}: {response.status} {response.text}"
    return time.perf_counter() - began


def watch(load: Load, *probes: Callable[[], float], pause: float = 0.02) -> list[list[float]]:
    """Calls each probe again and again, on a thread of its own, until the load ends. Gives the readings of each."""

    def repeat(probe: Callable[[], float]) -> list[float]:
        readings = [probe()]
        while load.is_running:
            time.sleep(pause)
            readings.append(probe())
        return readings

    with ThreadPoolExecutor(len(probes)) as threads:
        return list(threads.map(repeat, probes))
