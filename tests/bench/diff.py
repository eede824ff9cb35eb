"""How often `stackwell diff` raises a false alarm, and how often it finds a real change."""

import itertools
import random
import statistics
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from bench import Figure
from harness import Server, workload
from harness.cli import stackwell
from harness.comparisons import SUSPECT, Program, compare, normalizing_flags, store_draws
from harness.process import Word

SEEDS = 200
SAMPLES = 20_000
UNEQUAL = 5
RECORDINGS = 8
WAYS = ("share", "rate", "work")
ONE_RUN_EACH = ("--work", 1, "--base-work", 1)
GATES = {
    "over 5%": ("5%",),
    "over 5%, user code only": ("5%", "--transform", "only_context:user"),
    "over 5% and 2% of the whole": ("5%", "--min-share", "2%"),
    "over 25% and 2% of the whole": ("25%", "--min-share", "2%"),
    "over 5% by work": ("5%", *ONE_RUN_EACH),
    "over 25% by work and 2% of the whole": ("25%", "--min-share", "2%", *ONE_RUN_EACH),
}

SQL = """
CREATE TABLE t(id INTEGER PRIMARY KEY, name TEXT, size INTEGER);
WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 600000)
INSERT INTO t SELECT i, printf('%x', i * 2654435761 % 1000003), i * 7919 % 1000 FROM n;
CREATE INDEX by_name ON t(name);
SELECT count(*) FROM (SELECT size, max(name) FROM t GROUP BY size);
SELECT count(*) FROM t a JOIN t b ON a.name = b.name;
"""


def percent(outcomes: Sequence[object]) -> float:
    return 100 * sum(map(bool, outcomes)) / len(outcomes)


def draws() -> Iterator[tuple[str, Counter[str]]]:
    program = Program(seed=1, functions=3000, stacks=4000)
    for seed in range(SEEDS):
        yield f"base{seed}", program.draw(4 * seed, SAMPLES)
        yield f"same{seed}", program.draw(4 * seed + 1, SAMPLES)
        yield f"short{seed}", program.draw(4 * seed + 2, SAMPLES // UNEQUAL)
        yield f"grown{seed}", program.draw(4 * seed + 3, SAMPLES, suspect_share=0.13)


def measure_seeded(server: Server) -> Iterator[Figure]:
    slot = store_draws(server, draws())
    yield Figure("seeded: functions in a comparison", compare(server, "base0", "same0").function_count)

    for way in WAYS:
        for target, times, sides in (("same", 1, "equal sides"), ("short", UNEQUAL, f"sides {UNEQUAL}:1")):
            flags = normalizing_flags(way, slot, times)
            results = [compare(server, f"base{seed}", f"{target}{seed}", *flags) for seed in range(SEEDS)]
            name = f"seeded, by {way}, {sides}"
            yield Figure(f"{name}: anything marked", percent([r.marked_count for r in results]), "%", at_most=5)
            yield Figure(f"{name}: failed at 5%", percent([r.regressions for r in results]), "%", at_most=5)

    results = [compare(server, f"base{seed}", f"grown{seed}") for seed in range(SEEDS)]
    yield Figure("seeded, 10% to 13%: found", percent([SUSPECT in r.regressions for r in results]), "%", at_least=95)


def record(server: Server, name: str, hz: int, *command: Word) -> list[str]:
    runs = [f"{name}-{hz}-{number}" for number in range(RECORDINGS)]
    for run_name in runs:
        stackwell(server, "record", "--hz", hz, "--label", f"run={run_name}", "--", *command)
    return runs


def measure_unchanged(server: Server, name: str, runs: list[str]) -> Iterator[Figure]:
    """Every pair of the runs, so the comparisons are not independent of each other."""
    pairs = list(itertools.combinations(runs, 2))
    counts = [server.api("top", query=f'{{run="{run_name}"}}', limit=1)["samples"] for run_name in runs]
    yield Figure(f"{name}: samples in a run", statistics.median(counts))
    yield Figure(f"{name}: longest run over shortest", 100 * (max(counts) / min(counts) - 1), "%")

    for gate, (limit, *flags) in GATES.items():
        results = [compare(server, *pair, *flags, fail_over=limit) for pair in pairs]
        yield Figure(f"{name}, {gate}: failed", percent([r.regressions for r in results]), "%")


def measure_recorded(server: Server, folder: Path) -> Iterator[Figure]:
    before = record(server, "before", 4999, workload("shares"), 4, 0.10)
    after = record(server, "after", 4999, workload("shares"), 4, 0.13)
    yield from measure_unchanged(server, "shares", before)
    for gate, (limit, *flags) in GATES.items():
        results = [compare(server, *pair, *flags, fail_over=limit) for pair in zip(before, after, strict=True)]
        found = percent(["burn_fifth" in r.regressions for r in results])
        yield Figure(f"shares, 10% to 13%, {gate}: found", found, "%")

    chance = random.Random(1)
    words = [chance.randbytes(chance.randint(2, 5)).hex() for _ in range(5000)]
    text = folder / "words.txt"
    text.write_text(" ".join(chance.choices(words, k=450_000)))

    programs = {"sqlite3": ["sqlite3", ":memory:", SQL], "xz": ["xz", "--threads=1", "--keep", "--force", text]}
    for (name, command), hz in itertools.product(programs.items(), (499, 4999)):
        yield from measure_unchanged(server, f"{name} at {hz} Hz", record(server, name, hz, *command))


def run() -> Iterator[Figure]:
    with tempfile.TemporaryDirectory(prefix="stackwell-bench-") as name:
        folder = Path(name)
        with Server(folder / "seeded") as server:
            yield from measure_seeded(server)
        with Server(folder / "recorded") as server:
            yield from measure_recorded(server, folder)
