"""What the store's benchmarks share."""

import contextlib
import statistics
import tempfile
from collections.abc import Iterator
from pathlib import Path

from harness import Server
from harness.load import answer_seconds
from harness.process import Word

MIB = 2**20
ROUNDS = 11


@contextlib.contextmanager
def empty_server(*flags: Word) -> Iterator[Server]:
    """Its data is in TMPDIR, which has to be on a real disk for syncs to cost what they do."""
    with tempfile.TemporaryDirectory(prefix="stackwell-") as folder, Server(Path(folder) / "data", *flags) as server:
        yield server


def percentile(values: list[float], share: float) -> float:
    return sorted(values)[min(int(len(values) * share), len(values) - 1)]


def tree_ms(server: Server, **parameters: object) -> float:
    """The median time from connecting to the last byte of a tree with its names."""
    return 1e3 * statistics.median(answer_seconds(server, "/api/v1/tree", **parameters) for _ in range(ROUNDS))
