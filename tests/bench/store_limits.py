"""A server that is sent more than it can store, and more than --max-disk holds."""

from collections.abc import Iterator

from bench import Figure
from bench._store import MIB, empty_server, percentile
from harness.load import (
    DAY,
    HOUR,
    answer_seconds,
    check_stacks,
    check_totals,
    folder_bytes,
    last_midnight,
    run_load,
    selector,
    settle,
    start_load,
    watch,
)


def overload() -> Iterator[Figure]:
    """400 collectors with a backlog each, as after an outage, and too little memory for their tables."""
    start = last_midnight() - DAY
    options = {"hosts": 400, "host_services": 3, "rate": 60_000, "start": start, "duration": "1m", "batch": "10s"}

    with empty_server("--max-memory", "256M", "--detail-retention", "3d") as server:
        with start_load(server, speed=0, **options) as load:
            waiting, health, trees = watch(
                load,
                lambda: server.api("status")["collectors"]["waiting_connections"],
                lambda: answer_seconds(server, "/healthz"),
                lambda: answer_seconds(server, "/api/v1/tree", query=selector("service-0"), from_=start),
                pause=0.05,
            )
            report = load.wait()
        peak_bytes = server.peak_rss_bytes()
        check_totals(server, report)

    yield Figure("overload: collectors made to wait, median", percentile(waiting, 0.5), at_least=1)
    yield Figure("overload: samples refused", report["refused_samples"], at_most=0)
    yield Figure("overload: /healthz, slowest", max(health) * 1e3, "ms")
    yield Figure("overload: a service's tree, median", percentile(trees, 0.5) * 1e3, "ms")
    yield Figure("overload: a service's tree, slowest", max(trees) * 1e3, "ms")
    yield Figure("overload: peak resident memory", peak_bytes / MIB, "MiB", at_most=256)


def full_disk() -> Iterator[Figure]:
    """The aggregates alone are more than the budget, so first detail goes and then the oldest data."""
    start = last_midnight(with_room=3 * HOUR) - 3 * HOUR
    options = {"hosts": 10, "rate": 1520, "batch": "10s", "speed": 0}

    with empty_server("--max-disk", "64M", "--detail-retention", "3d") as server:
        with start_load(server, start=start, duration="5h", **options) as load:
            (sizes,) = watch(load, lambda: folder_bytes(server.data))
            report = load.wait()
        newest = run_load(server, start=start + 5 * HOUR, duration="10m", **options)
        store = settle(server)
        check_stacks(server, newest)

    assert store["removed_until"] > start, "nothing had to be removed"
    yield Figure("--max-disk 64M: samples sent", report["samples"] / 1e6, "M")
    yield Figure("--max-disk 64M: samples refused", report["refused_samples"])
    yield Figure("--max-disk 64M: largest size of the folder", max(sizes) / MIB, "MiB", at_most=64)
    yield Figure("--max-disk 64M: time still held", (start + 5 * HOUR + 600 - store["removed_until"]) / 60, "min")


def run() -> Iterator[Figure]:
    yield from overload()
    yield from full_disk()
