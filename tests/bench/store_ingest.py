"""Samples a server CPU-second at 20 times the reference rate, from an empty folder until all is rolled up."""

import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

from bench import Figure
from bench._store import empty_server
from harness import Server
from harness.load import DAY, REFERENCE_RATE, check_stacks, last_midnight, settle, start_load

# As many samples as the reference fleet sends in an hour.
MINUTES = 3


def progress(server: Server) -> tuple[int, float]:
    return server.api("status")["collectors"]["samples_stored"], server.cpu_seconds()


def measure(name: str, detail_retention: str, at_least: float | None) -> list[Figure]:
    """At the pace of real time, but dated back, so that every tier's window has ended and is rolled up."""
    options = {"rate": 20 * REFERENCE_RATE, "start": last_midnight() - DAY, "duration": f"{MINUTES}m"}

    with empty_server("--detail-retention", detail_retention) as server:
        with start_load(server, **options) as load:
            marks = [(0, 0.0)]
            for _ in range(MINUTES):
                time.sleep(60)
                marks.append(progress(server))
            report = load.wait()
        settle(server)
        cpu_seconds = server.cpu_seconds()
        check_stacks(server, report)

    def minute(number: int) -> float:
        (samples_before, cpu_before), (samples, cpu) = marks[number - 1 : number + 1]
        return (samples - samples_before) / (cpu - cpu_before) / 1e6

    return [
        Figure(f"{name}: samples a CPU-second", report["samples"] / cpu_seconds / 1e6, "M", at_least=at_least),
        Figure(f"{name}: in the first minute", minute(1), "M"),
        Figure(f"{name}: in the last minute", minute(MINUTES), "M"),
        Figure(f"{name}: rate reached", report["samples"] / report["seconds"] / REFERENCE_RATE, "times", at_least=19.5),
        Figure(f"{name}: bytes a sample on the wire", report["sent_bytes"] / report["samples"]),
    ]


def run() -> Iterator[Figure]:
    # Side by side, to halve the wait. Neither fills a core.
    with ThreadPoolExecutor() as threads:
        runs = [threads.submit(measure, "aggregates", "0", 2), threads.submit(measure, "with detail", "3d", None)]
    for finished in runs:
        yield from finished.result()
