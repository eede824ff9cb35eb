"""Runs the real binaries, for end-to-end tests and benchmarks."""

from harness.collector import perf_events_denial, run_collector, start_collector
from harness.paths import BUILD, COLLECTOR, ROOT, STACKWELL, workload
from harness.process import clean_environment, cpu_seconds, peak_rss_bytes, rss_bytes, running, wait_until
from harness.server import Response, Server

__all__ = [
    "BUILD",
    "COLLECTOR",
    "ROOT",
    "STACKWELL",
    "Response",
    "Server",
    "clean_environment",
    "cpu_seconds",
    "peak_rss_bytes",
    "perf_events_denial",
    "rss_bytes",
    "run_collector",
    "running",
    "start_collector",
    "wait_until",
    "workload",
]
