"""`stackwell diff`, and its verdict."""

import json
import time

import pytest

from harness import Server
from harness.cli import stackwell
from harness.comparisons import SUSPECT, Program, compare, normalizing_flags, store_draws
from harness.wire import Client, Profile, Sample

START = (int(time.time()) // 60 - 5) * 60
SIDES = ["--service", "new", "--base-service", "old"]


def store(server: Server, service: str, counts: dict[str, int], offset_s: int = 0, **profile):
    samples = [Sample(stack, count, (START + offset_s) * 10**6) for stack, count in counts.items()]
    with Client(server.ingest) as client:
        client.store(Profile(samples, service, period=10**7, **profile))


def verdict(server: Server, limit: str, *flags, status: int) -> list[str]:
    return (
        stackwell(server, "diff", *SIDES, "--fail-over", limit, *flags, status=status)
        .stdout.split("\n\n")[-1]
        .splitlines()
    )


def test_a_regression_is_named_and_measured_against_its_own_base(server: Server):
    store(server, "old", {"main;slow": 2000, "main;rest": 18000})
    store(server, "new", {"main;slow": 2600, "main;rest": 17400})

    shown = stackwell(server, "diff", *SIDES).stdout
    assert "10.0%  13.0%  +30.0%*  10.0%  13.0%  +30.0%*  -       slow\n" in shown
    assert "* Beyond sampling noise: 2 of 3 functions." in shown
    assert verdict(server, "5%", status=1) == [
        "Failed: 1 function grew by more than 5% and beyond sampling noise:",
        "  slow: self 10.0% to 13.0% (+30.0%), total 10.0% to 13.0% (+30.0%)",
    ]
    assert verdict(server, "30%", status=0) == ["Passed: no function grew by more than 30% and beyond sampling noise."]
    assert verdict(server, "5%", "--search", "rest", status=0)
    assert verdict(server, "5%", "--search", "slow", status=1)


def test_growth_within_noise_passes(server: Server):
    store(server, "old", {"main;slow": 10, "main;rest": 90})
    store(server, "new", {"main;slow": 15, "main;rest": 84, "main;stray": 1})
    assert verdict(server, "5%", status=0)[0].startswith("Passed")


def test_new_functions_totals_and_functions_out_of_sight_all_count(server: Server):
    leaves = [f"main;parent;leaf{i}" for i in range(200)]
    gone = {f"main;gone{i}": 500 for i in range(150)}
    store(server, "old", dict.fromkeys(leaves, 10) | gone)
    store(server, "new", dict.fromkeys(leaves, 13) | {"main;fresh": 100})

    flags = ["--work", 1, "--base-work", 1, "--limit", 1]
    assert verdict(server, "5%", *flags, status=1)[1:] == [
        "  fresh: self 0 to 1.00 s (new), total 0 to 1.00 s (new)",
        "  parent: total 20.0 s to 26.0 s (+30.0%)",
    ]

    assert verdict(server, "5%", *flags, "--min-share", "0.5%", status=1)[1:] == [
        "  parent: total 20.0 s to 26.0 s (+30.0%)"
    ]
    assert "and 1% of the whole" in verdict(server, "5%", *flags, "--min-share", "1%", status=0)[0]

    result = stackwell(server, "diff", *SIDES, *flags, "--fail-over", "5%", "--json", status=1)
    assert json.loads(result.stdout)["normalize"] == "work"
    assert "fresh" in result.stderr


def test_work_tells_slower_from_busier(server: Server):
    store(server, "old", {"main;serve": 1000})
    store(server, "new", {"main;serve": 2000})

    verdict(server, "5%", status=0)
    verdict(server, "5%", "--normalize", "rate", status=1)
    verdict(server, "5%", "--work", 200, "--base-work", 100, status=0)
    assert "self 100 ms to 200 ms" in verdict(server, "5%", "--work", 100, "--base-work", 100, status=1)[1]


def test_the_base_takes_from_the_target_what_it_does_not_give(server: Server):
    store(server, "new", {"main": 1}, labels={"version": "2"})
    store(server, "new", {"main": 2}, labels={"version": "1"})
    store(server, "old", {"main": 4}, labels={"version": "1"})
    store(server, "old", {"main": 8}, labels={"version": "2"})
    store(server, "new", {"main": 16}, labels={"version": "2"}, offset_s=-10)
    store(server, "new", {"main": 32}, labels={"version": "2"}, offset_s=-60)

    def base_samples(*flags):
        target = ["--service", "new", "--query", '{version="2"}', "--from", START, "--until", START + 10]
        return json.loads(stackwell(server, "diff", "--json", *target, *flags).stdout)["base"]["samples"]

    assert base_samples("--base-query", '{version="1"}') == 2
    assert base_samples("--base-query", 'old{version="1"}') == 4
    assert base_samples("--base-service", "old") == 8
    assert base_samples("--base-service", "old", "--query", 'new{version="2"}') == 8
    assert base_samples() == 16
    assert base_samples("--base-from", START - 60) == 32
    assert base_samples("--base-from", START - 60, "--base-until", START) == 48


def test_a_source_without_counts_is_judged_by_size(server: Server):
    store(server, "old", {"main;slow": 10, "main;rest": 90}, uncounted=True)
    store(server, "new", {"main;slow": 11, "main;rest": 89}, uncounted=True)

    assert "Noise is not judged: this source gives amounts" in stackwell(server, "diff", *SIDES).stdout
    failed = verdict(server, "5%", status=1)
    assert "judged by size alone" in failed[0] and failed[1].startswith("  slow: ")
    assert "judged by size alone" in verdict(server, "10%", status=0)[0]


@pytest.mark.parametrize(
    ("flags", "status", "message"),
    [
        (["--base-service", "typo"], 3, "the base has no samples"),
        (["--service", "typo"], 3, "the target has no samples"),
        (["--focus", "typo", "--json"], 3, "no samples"),
        (["--fail-over", "lots"], 2, "--fail-over: "),
        (["--fail-over", ""], 2, "--fail-over: "),
        (["--min-share", "-1"], 2, "--min-share: "),
        (["--normalize", "work"], 2, "--work: "),
        (["--work", 1], 2, "--base-work: "),
        (["--normalize", "rate", "--work", 1], 2, "only with --normalize work"),
    ],
)
def test_an_error_is_neither_a_pass_nor_a_regression(server: Server, flags, status, message):
    store(server, "old", {"main": 100})
    store(server, "new", {"main": 100})

    result = stackwell(server, "diff", *SIDES, "--fail-over", "5%", *flags, status=status)
    assert message in result.stderr and result.stdout == ""


def test_seeded_comparisons_find_a_change_and_seldom_cry_wolf(server: Server):
    """A small version of `./dev bench diff`, which measures the rates."""
    program = Program(seed=1, functions=1000, stacks=600)
    seeds = range(10)
    kinds = [("base", 20_000, 0.10), ("short", 4000, 0.10), ("grown", 20_000, 0.13)]
    draws = (
        (f"{name}{seed}", program.draw(3 * seed + i, samples, share))
        for seed in seeds
        for i, (name, samples, share) in enumerate(kinds)
    )
    slot = store_draws(server, draws)

    for way in ("share", "rate", "work"):
        flags = normalizing_flags(way, slot, base_times=5)
        assert sum(compare(server, f"base{seed}", f"short{seed}", *flags).marked_count > 0 for seed in seeds) <= 1
    assert all(SUSPECT in compare(server, f"base{seed}", f"grown{seed}").regressions for seed in seeds)
