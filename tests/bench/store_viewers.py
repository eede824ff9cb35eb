"""1,000 collectors and 100 live viewers at once, in real time."""

import asyncio
import itertools
import re
import time
from collections.abc import Iterator

from websockets.asyncio.client import connect

from bench import Figure
from bench._store import empty_server, percentile
from harness import Server, wait_until
from harness.load import REFERENCE_RATE, Load, answer_seconds, check_stacks, selector, start_load, watch

COLLECTORS = 1000
VIEWERS = 100
SERVICES = 10
SECONDS = 40
RATE = REFERENCE_RATE * COLLECTORS // 100
SAMPLES = re.compile(rb'"samples":(\d+)')

# Twenty different queries, of five viewers each: every service whole, and on a ninth of its hosts.
WHOLE = [selector(f"service-{i}") for i in range(SERVICES)]
PARTS = [f'{{service="service-{i}",host=~"host-1.*"}}' for i in range(SERVICES)]

Updates = list[tuple[float, int]]


async def view(server: Server, query: str, updates: Updates) -> None:
    """Notes each answer's time of arrival and number of samples."""
    url = server.live_url(query=query, from_="now-5m")

    # No pings: on a busy machine their answers wait behind a backlog of trees.
    async with connect(url, max_size=None, proxy=None, ping_interval=None) as socket:
        while True:
            answer = await socket.recv(decode=False)
            updates.append((time.time(), int(SAMPLES.findall(answer[:1000])[0])))


async def view_all(server: Server, load: Load) -> tuple[list[tuple[str, Updates]], list[float]]:
    viewers = [(query, []) for query in itertools.islice(itertools.cycle(WHOLE + PARTS), VIEWERS)]

    async with asyncio.TaskGroup() as group:
        tasks = [group.create_task(view(server, *viewer)) for viewer in viewers]
        (health,) = await asyncio.to_thread(watch, load, lambda: answer_seconds(server, "/healthz"))
        for task in tasks:
            task.cancel()
    return viewers, health


def run() -> Iterator[Figure]:
    start = int(time.time()) + 4
    options = {"hosts": COLLECTORS, "host_services": 2, "rate": RATE, "start": start, "duration": f"{SECONDS}s"}

    with empty_server() as server:
        with start_load(server, **options) as load:
            wait_until(lambda: server.api("status")["collectors"]["connections"] == COLLECTORS, "all collectors")
            viewers, health = asyncio.run(view_all(server, load))
            report = load.wait()
        peak_bytes, cpu_seconds = server.peak_rss_bytes(), server.cpu_seconds()
        check_stacks(server, report)

    gaps, ages = [], []
    for query, updates in viewers:
        updates = [(at, samples) for at, samples in updates if start + 1 < at < start + SECONDS]
        assert len(updates) >= 2, f"a viewer of {query} got {len(updates)} updates"
        gaps += [later - earlier for (earlier, _), (later, _) in itertools.pairwise(updates)]
        if query in WHOLE:  # Samples come evenly, so their number tells how far an answer reaches.
            ages += [at - start - samples / (RATE / SERVICES) for at, samples in updates]

    yield Figure("connections made", report["connections"], at_least=COLLECTORS, at_most=COLLECTORS)
    yield Figure("longest wait for an acknowledgement", report["longest_answer_seconds"] * 1e3, "ms")
    yield Figure("age of an update on arrival, median", percentile(ages, 0.5) * 1e3, "ms")
    yield Figure("age of an update on arrival, p95", percentile(ages, 0.95) * 1e3, "ms")
    yield Figure("time between updates, median", percentile(gaps, 0.5) * 1e3, "ms")
    yield Figure("time between updates, p95", percentile(gaps, 0.95) * 1e3, "ms")
    yield Figure("/healthz, median", percentile(health, 0.5) * 1e3, "ms")
    yield Figure("/healthz, p99", percentile(health, 0.99) * 1e3, "ms")
    yield Figure("server CPU", cpu_seconds / SECONDS, "cores")
    yield Figure("peak resident memory", peak_bytes / 2**20, "MiB", at_most=1024)
