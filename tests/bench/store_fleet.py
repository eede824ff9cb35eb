"""Memory and bytes a sample after six simulated hours of the reference fleet, across a midnight."""

from collections.abc import Iterator

from bench import Figure
from bench._store import empty_server
from harness.load import HOUR, check_stacks, last_midnight, run_load, settle


def run() -> Iterator[Figure]:
    start = last_midnight(with_room=2 * HOUR) - 4 * HOUR

    with empty_server("--detail-retention", "3d") as server:
        report = run_load(server, start=start, duration="6h", batch="10s", speed=0, timeout="1h")
        store = settle(server)
        peak_bytes, cpu_seconds = server.peak_rss_bytes(), server.cpu_seconds()
        check_stacks(server, report)

    samples = report["samples"]
    services = report["services"].values()
    yield Figure("nodes in a service", sum(service["nodes"] for service in services) / len(services))
    yield Figure("locations in a service", sum(service["locations"] for service in services) / len(services))
    yield Figure("samples", samples / 1e6, "M")
    yield Figure("fresh batches a connection", report["fresh_batches"] / report["connections"])
    yield Figure("peak resident memory", peak_bytes / 1e6, "MB", at_most=256)
    yield Figure("bytes a sample, without detail", (store["disk_bytes"] - store["detail_bytes"]) / samples, at_most=2.5)
    yield Figure("bytes a sample, detail", store["detail_bytes"] / samples, at_most=6)
    yield Figure("samples a CPU-second, with detail", samples / cpu_seconds / 1e6, "M")
