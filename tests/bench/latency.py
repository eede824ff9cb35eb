"""The time from a sample to its drawing in a watching browser."""

from collections.abc import Iterator

from bench import Figure
from bench._browser import run_script


def run() -> Iterator[Figure]:
    measured = run_script("bench:latency")

    yield Figure("observations", measured["observations"])
    yield Figure("sample to browser, median", measured["p50_ms"], "ms")
    yield Figure("sample to browser, p95", measured["p95_ms"], "ms", at_most=1000)
