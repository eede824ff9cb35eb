"""One service's named tree over HTTP, for 24 hours and for 30 days, with edges that fit no rollup."""

from collections.abc import Iterator

from bench import Figure
from bench._store import ROUNDS, empty_server, tree_ms
from harness.load import DAY, HOUR, check_stacks, last_midnight, run_load, selector, settle
from harness.process import Word


def measure(name: str, days: int, at_most: float, **fleet: Word) -> Iterator[Figure]:
    until = last_midnight(with_room=12 * HOUR) + 10 * HOUR + 32 * 60 + 30
    start = until - days * DAY
    options = {"services": 1, "speed": 0} | fleet

    with empty_server("--retention", "40d", "--detail-retention", "0") as server:
        # There is data on both sides of the range, which the answer must leave out.
        run_load(server, start=start - HOUR, duration="1h", **options)
        report = run_load(server, start=start, duration=f"{days}d", **options)
        run_load(server, start=until, duration="1h", **options)
        settle(server)

        cpu_before = server.cpu_seconds()
        milliseconds = tree_ms(server, query=selector("service-0"), from_=start, until=until)
        cpu_ms = (server.cpu_seconds() - cpu_before) / ROUNDS * 1e3
        one_host = tree_ms(server, query='{service="service-0",host="host-1"}', from_=start, until=until)
        check_stacks(server, report, until=until)

    yield Figure(f"{name}: samples", report["samples"] / 1e6, "M")
    yield Figure(f"{name}: tree", milliseconds, "ms", at_most=at_most)
    yield Figure(f"{name}: the server's CPU for it", cpu_ms, "ms")
    yield Figure(f"{name}: tree of one host", one_host, "ms")


def run() -> Iterator[Figure]:
    yield from measure("24 hours", 1, 50, hosts=100, rate=1520, batch="1m")
    # A lower rate, at which each day still sees nearly all of the stacks.
    yield from measure("30 days", 30, 500, hosts=2, rate=20, batch="30m")
