"""How fast the dashboard draws a profile of a million nodes and a zoom into it, and how large it is."""

import json
import subprocess
from collections.abc import Iterator

from bench import Figure
from harness import BUILD, ROOT, clean_environment


def run() -> Iterator[Figure]:
    output = subprocess.run(
        ["npm", "run", "-s", "bench:drawing"],
        cwd=ROOT,
        env=clean_environment(STACKWELL_BUILD=str(BUILD)),
        stdout=subprocess.PIPE,
        text=True,
        check=True,
    ).stdout
    measured = json.loads(output.splitlines()[-1])

    yield Figure("nodes in the profile", measured["nodes"], at_least=1_000_000)
    yield Figure("request to paint, median", measured["first_ms"], "ms", at_most=500)
    yield Figure("request to paint, slowest", measured["slowest_first_ms"], "ms")
    yield Figure("zoom, from its data to drawn, median", measured["zoom_ms"], "ms", at_most=16)
    yield Figure("zoom, from its data to drawn, slowest", measured["slowest_zoom_ms"], "ms")
    yield Figure("bundle, gzipped", measured["bundle_bytes"] / 1000, "KB", at_most=150)
