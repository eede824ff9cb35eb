"""Seeded profiles of an imaginary program, and what `stackwell diff` makes of them."""

import itertools
import random
import re
import time
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from harness.cli import stackwell
from harness.process import Word
from harness.server import Server
from harness.wire import Client, Profile, Sample

SUSPECT = "suspect"
SAMPLES_A_BATCH = 100_000
PERIOD_NS = 10_000_000


class Program:
    """A call graph whose stacks are deep and share their roots, and whose costs follow Zipf's law."""

    def __init__(self, seed: int, functions: int, stacks: int) -> None:
        chance = random.Random(seed)
        paths = [["main"]]
        while len(paths) <= stacks:
            trunk = chance.choice(paths)
            kept = chance.randint((len(trunk) + 1) // 2, min(len(trunk), 55))
            paths.append(trunk[:kept] + [f"f{chance.randrange(functions)}" for _ in range(chance.randint(3, 12))])
        self._stacks = [";".join(path) for path in chance.sample(paths[1:], stacks)]
        self._cumulative = list(itertools.accumulate(rank**-1.05 for rank in range(1, stacks + 1)))

    def draw(self, seed: int, samples: int, suspect_share: float = 0.10) -> Counter[str]:
        """Independent samples. Their number varies about `samples`, as the count of random events does."""
        chance = random.Random(seed)
        count = round(chance.gauss(samples, samples**0.5))
        of_suspect = sum(chance.random() < suspect_share for _ in range(count))
        drawn = Counter(chance.choices(self._stacks, cum_weights=self._cumulative, k=count - of_suspect))
        drawn[f"main;{SUSPECT}"] = of_suspect
        return drawn


def store_draws(server: Server, draws: Iterable[tuple[str, Counter[str]]]) -> int:
    """Files each under its name as the label `run`, all in one past slot. Gives that slot's start."""
    slot = (int(time.time()) // 10 - 1) * 10
    batch: list[Profile] = []
    with Client(server.ingest) as client:
        for name, counts in draws:
            if sum(len(profile.samples) for profile in batch) + len(counts) > SAMPLES_A_BATCH:
                client.store(*batch)
                batch = []
            samples = [Sample(stack, count, slot * 1_000_000) for stack, count in counts.items()]
            batch.append(Profile(samples, labels={"run": name}, period=PERIOD_NS))
        client.store(*batch)
    return slot


@dataclass(frozen=True)
class Comparison:
    function_count: int
    marked_count: int  # Beyond noise, in either direction and of any size.
    regressions: list[str]


def compare(server: Server, base: str, target: str, *flags: Word, fail_over: str = "5%") -> Comparison:
    selectors = ["--base-query", f'{{run="{base}"}}', "--query", f'{{run="{target}"}}']
    result = stackwell(server, "diff", *selectors, "--fail-over", fail_over, *flags, status=None)
    counts = re.search(r"Beyond sampling noise: ([\d,]+) of ([\d,]+)", result.stdout)
    regressions = re.findall(r"^  (\S+).*: (?:self|total) ", result.stdout.partition("\nFailed:")[2], re.MULTILINE)
    assert counts and result.returncode == (1 if regressions else 0), result.stdout + result.stderr
    return Comparison(int(counts[2].replace(",", "")), int(counts[1].replace(",", "")), regressions)


def normalizing_flags(way: str, slot: int, base_times: int) -> list[Word]:
    """For a base that stands for `base_times` as much time or work as the target."""
    if way == "rate":
        end = slot + 10
        return [
            "--normalize",
            way,
            "--from",
            slot,
            "--until",
            end,
            "--base-from",
            end - 10 * base_times,
            "--base-until",
            end,
        ]
    return ["--normalize", way, *(["--work", 1, "--base-work", base_times] if way == "work" else [])]
