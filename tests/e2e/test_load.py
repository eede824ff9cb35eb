"""The server under the load generator: crashes, overload and budgets."""

import pytest

from harness import Server
from harness.load import (
    DAY,
    HOUR,
    answer_seconds,
    check_detail,
    check_stacks,
    check_totals,
    folder_bytes,
    kill_under_load,
    last_midnight,
    run_load,
    start_load,
    watch,
)

MIB = 2**20
SMALL = {"hosts": 5, "services": 2, "stacks": 500}


def test_the_checks_notice_a_sample_too_many_and_other_stacks(server):
    options = SMALL | {"rate": 500, "start": last_midnight() - HOUR, "duration": "10s", "speed": 0}
    report = run_load(server, new_stacks=50_000, pod_life="3s", **options)
    check_stacks(server, report)

    sent = report["services"]["service-1"]
    sent["checksum"] ^= 1
    with pytest.raises(AssertionError, match="other stacks"):
        check_stacks(server, report)
    sent["samples"] -= 1
    with pytest.raises(AssertionError, match="were acknowledged"):
        check_totals(server, report)


@pytest.mark.parametrize("across_midnights", [False, True])
def test_kills_under_load_lose_and_double_nothing(tmp_path, across_midnights):
    if across_midnights:
        options = {"rate": 1, "start": last_midnight() - 28 * DAY - HOUR, "duration": "28d", "batch": "1h"}
        options["speed"] = DAY
    else:
        options = {"rate": 20_000, "duration": "5m", "batch": "20ms"}

    with Server(tmp_path, "--detail-retention", "30d") as server:
        report = kill_under_load(server, 8, 0.4, seed=7, **SMALL, **options)
        server.restart()

        assert report["resent_batches"] > 0
        assert report["refused_samples"] == 0
        assert server.api("status")["store"]["segments"] > across_midnights
        check_stacks(server, report)
        check_detail(server, report)


def test_overload_slows_collectors_and_nothing_else(tmp_path):
    """Tables outgrow their budget here too, so that collectors have to start them again."""
    start = last_midnight() - HOUR
    fleet = {"hosts": 200, "services": 2, "stacks": 5000, "rate": 40_000}

    with Server(tmp_path, "--max-memory", "128M") as server:
        with start_load(server, start=start, duration="30s", batch="5s", speed=0, **fleet) as load:
            waiting, *_ = watch(
                load,
                lambda: server.api("status")["collectors"]["waiting_connections"],
                lambda: answer_seconds(server, "/healthz"),
                lambda: answer_seconds(server, "/readyz"),
                lambda: answer_seconds(server, "/api/v1/top", from_=start),
            )
            report = load.wait()

        assert max(waiting) > 0
        assert report["connections"] == fleet["hosts"] < report["fresh_batches"]
        assert report["refused_samples"] == 0
        check_stacks(server, report)


def test_max_disk_holds_and_detail_goes_first(tmp_path):
    """With their detail, these samples take more than the budget."""
    start = last_midnight() - 2 * HOUR

    with Server(tmp_path, "--max-disk", "64M", "--detail-retention", "3d") as server:
        with start_load(server, rate=16_000, start=start, duration="15m", batch="10s", speed=0, **SMALL) as load:
            (sizes,) = watch(load, lambda: folder_bytes(server.data))
            report = load.wait()

        assert 32 * MIB < max(sizes) <= 64 * MIB
        check_stacks(server, report)
        assert server.api("tree", from_=start, query='{tid!="0"}')["samples"] < report["samples"]
