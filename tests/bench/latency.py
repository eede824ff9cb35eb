"""The time from a sample to its drawing in a watching browser."""

import json
import subprocess
from collections.abc import Iterator

from bench import Figure
from harness import BUILD, ROOT, clean_environment


def run() -> Iterator[Figure]:
    output = subprocess.run(
        ["npm", "run", "-s", "bench:latency"],
        cwd=ROOT,
        env=clean_environment(STACKWELL_BUILD=str(BUILD)),
        stdout=subprocess.PIPE,
        text=True,
        check=True,
    ).stdout
    measured = json.loads(output.splitlines()[-1])

    yield Figure("observations", measured["observations"])
    yield Figure("sample to browser, median", measured["p50_ms"], "ms")
    yield Figure("sample to browser, p95", measured["p95_ms"], "ms", at_most=1000)
