"""Memory with 1% new stacks, pods that live ten minutes, and queries running all the while."""

from collections.abc import Iterator

from bench import Figure
from bench._store import MIB, empty_server
from harness.load import HOUR, answer_seconds, check_totals, last_midnight, selector, settle, start_load, watch


def measure(limit_mib: int, minutes: int) -> Iterator[Figure]:
    """It ends shortly after a midnight, when two days' dictionaries are in use."""
    start = last_midnight(with_room=HOUR) - (minutes - 10) * 60
    options = {"start": start, "duration": f"{minutes}m", "batch": "10s", "speed": 0, "timeout": "1h"}
    name = f"--max-memory {limit_mib}M"

    with empty_server("--max-memory", f"{limit_mib}M", "--detail-retention", "3d") as server:
        with start_load(server, new_stacks=10_000, pod_life="10m", **options) as load:
            everything, one_service = watch(
                load,
                lambda: answer_seconds(server, "/api/v1/tree", from_=start),
                lambda: answer_seconds(server, "/api/v1/top", from_=start, query=selector("service-0")),
                pause=2,
            )
            report = load.wait()
        settle(server)
        check_totals(server, report)
        tree = server.api("tree", from_=start, query=selector("service-0"))
        peak_bytes = server.peak_rss_bytes()

    yield Figure(f"{name}: peak resident memory", peak_bytes / MIB, "MiB", at_most=limit_mib)
    yield Figure(f"{name}: queries meanwhile", len(everything) + len(one_service))
    yield Figure(f"{name}: a service's samples over budget", 100 * tree["quality"]["over_budget"] / tree["total"], "%")


def run() -> Iterator[Figure]:
    yield from measure(1024, minutes=60)
    yield from measure(256, minutes=30)
