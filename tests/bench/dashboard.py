"""How fast the dashboard draws a profile of a million nodes and a zoom into it, and how large it is."""

from collections.abc import Iterator

from bench import Figure
from bench._browser import run_script


def run() -> Iterator[Figure]:
    measured = run_script("bench:drawing")

    yield Figure("nodes in the profile", measured["nodes"], at_least=1_000_000)
    yield Figure("request to paint, median", measured["first_ms"], "ms", at_most=500)
    yield Figure("request to paint, slowest", measured["slowest_first_ms"], "ms")
    yield Figure("zoom, from its data to drawn, median", measured["zoom_ms"], "ms", at_most=16)
    yield Figure("zoom, from its data to drawn, slowest", measured["slowest_zoom_ms"], "ms")
    yield Figure("bundle, gzipped", measured["bundle_bytes"] / 1000, "KB", at_most=150)
