"""200 times `kill -9` under load. It fails unless each acknowledged sample is there once, with its stack and detail."""

import random
import sys
from collections.abc import Iterator

from bench import Figure
from bench._store import empty_server
from harness.load import DAY, check_detail, check_stacks, kill_under_load, last_midnight, settle

KILLS_PER_RUN = 50


def run() -> Iterator[Figure]:
    seed = random.randrange(2**32)
    print(f"seed {seed}", file=sys.stderr)

    midnight = last_midnight(with_room=DAY)
    small = {"hosts": 10, "services": 3, "stacks": 2000}
    runs = [
        # In real time; then through one midnight; then through a midnight every few seconds.
        {"hosts": 20, "rate": 30_000, "duration": "5m"},
        small | {"rate": 2000, "start": midnight - 600, "duration": "6h", "batch": "2s", "speed": 100},
        small | {"rate": 2, "start": midnight - 35 * DAY, "duration": "35d", "batch": "20m", "speed": 40_000},
        small | {"rate": 2, "start": midnight - 35 * DAY, "duration": "35d", "batch": "1h", "speed": 40_000},
    ]
    samples = resent = midnights = 0

    for number, options in enumerate(runs):
        with empty_server("--retention", "40d", "--detail-retention", "40d") as server:
            report = kill_under_load(server, KILLS_PER_RUN, 1.5, seed + number, pod_life="1h", **options)
            check_stacks(server, report)
            midnights += settle(server)["segments"] - 1
            check_stacks(server, report)
            check_detail(server, report)
        assert report["refused_samples"] == 0
        samples += report["samples"]
        resent += report["resent_batches"]

    yield Figure("kills survived", KILLS_PER_RUN * len(runs))
    yield Figure("samples found exactly once", samples)
    yield Figure("batches resent", resent, at_least=1)
    yield Figure("midnights crossed", midnights, at_least=1)
