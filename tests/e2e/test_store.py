"""The data folder as an operator meets it: damage, versions, retention, deletion, backup and check."""

import os
import subprocess

from harness import Server, wait_until
from harness.store import Load, stacks, stackwell, warnings
from harness.wire import US_PER_DAY, Client, Profile, Sample, Thread, Verdict, now_us

KEEP_DETAIL = ("--detail-retention", "4d")


def store_days(server):
    """Gives the aggregates of two finished days, with the server stopped."""
    with Client(server.ingest) as client:
        for stack, days_ago in [("older", 2), ("newer", 1)]:
            client.store(Profile([Sample(stack, time_us=now_us() - days_ago * US_PER_DAY)]))
    server.stop()
    return sorted(server.data.glob("segments/????-??-??.db"))


def disk_bytes(server):
    return sum(path.stat().st_size for path in server.data.glob("segments/*"))


def wait_for_batches(load, count):
    wanted = load.acknowledged + count
    wait_until(lambda: load.acknowledged >= wanted, "more batches")


def test_a_corrupt_segment_is_set_aside_and_the_others_answer(server):
    older, newer = store_days(server)
    older.write_bytes(older.read_bytes()[:4096].ljust(older.stat().st_size, b"\xa5"))

    checked = stackwell("check", "--data", server.data)
    verdicts = dict(line.split(": ", 1) for line in checked.stdout.splitlines())
    assert checked.returncode == 1
    assert [name for name, verdict in verdicts.items() if verdict != "ok"] == [f"segments/{older.name}"]
    assert verdicts[f"segments/{newer.name}"] == "ok"

    server.start()
    assert stacks(server) == {"newer": 1}
    assert warnings(server) == ["damaged"]
    wait_until(lambda: server.api("status")["store"]["damaged_days"] == 1, "the report")
    assert older.name in server.stderr
    assert not older.exists() and list(server.data.glob(f"damaged/{older.name}.*"))
    assert server.get("/readyz").status == 200


def test_a_newer_version_is_refused_by_every_command(server, tmp_path):
    older, _ = store_days(server)
    subprocess.run(["sqlite3", older, "PRAGMA user_version = 1000"], check=True)
    before = older.read_bytes()

    for command in [
        ["serve", "--data", server.data, "--http", "127.0.0.1:0", "--ingest", "127.0.0.1:0"],
        ["check", "--data", server.data],
        ["backup", "--data", server.data, tmp_path / "backup"],
        ["restore", server.data, "--data", tmp_path / "restored"],
    ]:
        refused = stackwell(*command)
        assert refused.returncode == 1
        assert f"{older.name} has format version 1000" in refused.stderr
    assert older.read_bytes() == before
    assert [path.name for path in tmp_path.iterdir()] == ["data"]


def test_a_shorter_retention_frees_the_disk_and_refuses_old_data(server):
    older, _ = store_days(server)
    with Server(server.data, "--retention", "1d") as shorter, Client(shorter.ingest) as client:
        assert not list(server.data.glob(f"segments/{older.stem}*"))
        assert "older" not in stacks(shorter)
        assert warnings(shorter) == ["expired"]

        answer = client.send(Profile([Sample("old", count=7, time_us=now_us() - 2 * US_PER_DAY)]))
        assert answer.verdict == Verdict.REFUSED
        assert "older than the retention" in answer.reason
        assert shorter.api("status")["collectors"]["samples_refused"] == 7


def test_deleting_a_service_frees_its_disk_while_others_send(server):
    secrets = [Sample(f"main;{os.urandom(2000).hex()}", time_us=now_us() - US_PER_DAY) for _ in range(500)]
    with Client(server.ingest) as client:
        client.store(Profile(secrets, "doomed"), Profile([Sample("today")], "doomed"))
    server.restart()
    before = disk_bytes(server)

    with Load(server, "steady", now_us()) as load:
        wait_for_batches(load, 2)
        deleted = server.delete("/api/v1/series", query='{service="doomed"}')
        assert (deleted.status, deleted.json()["deleted_series"]) == (200, 2)
        assert disk_bytes(server) < before / 2
        wait_for_batches(load, 2)

    server.kill()
    server.start()
    assert stacks(server) == stacks(server, '{thread!="nobody"}') == Load.first(load.acknowledged)
    assert [service["name"] for service in server.api("services", from_=0)["services"]] == ["steady"]
    assert stackwell("check", "--data", server.data).returncode == 0


def test_deleting_by_selector_takes_whole_series_and_no_others(server):
    def of_host(host):
        return Profile([Sample(f"on_{host}", thread=Thread(1, 1, "main"))], labels={"host": host})

    with Client(server.ingest) as client:
        client.store(of_host("a"), of_host("b"))
        for query in ["{}", '{thread="main"}', '{host="a"']:
            assert server.delete("/api/v1/series", query=query).status == 400
        assert stacks(server) == {"on_a": 1, "on_b": 1}

        assert server.delete("/api/v1/series", query='{host="a"}').json() == {"deleted_series": 1}
        assert stacks(server) == stacks(server, '{thread="main"}') == {"on_b": 1}
        client.store(of_host("a"))
        assert stacks(server) == {"on_a": 1, "on_b": 1}


def test_a_backup_under_load_has_all_that_was_acknowledged(tmp_path):
    just_after_midnight = now_us() // US_PER_DAY * US_PER_DAY - US_PER_DAY + 100_000_000
    acknowledged = {}

    with Server(tmp_path / "data", *KEEP_DETAIL) as server, Load(server, "busy", just_after_midnight) as load:
        for name in ["first", "second", "third", "fourth"]:
            wait_for_batches(load, 12)
            acknowledged[name] = load.acknowledged
            for command in [["backup", tmp_path / name], ["check"]]:
                done = stackwell(*command, "--data", server.data)
                assert done.returncode == 0, done
    assert list(tmp_path.glob("fourth/segments/*.detail.db")), "nothing was sealed during the test"

    for name, at_least in acknowledged.items():
        restored = stackwell("restore", tmp_path / name, "--data", tmp_path / f"{name}-restored")
        assert restored.returncode == 0, restored
        with Server(tmp_path / f"{name}-restored", *KEEP_DETAIL) as copy:
            found = stacks(copy)
            assert len(found) >= at_least
            assert found == stacks(copy, '{thread="loader"}') == Load.first(len(found))


def test_the_commands_say_why_they_refuse(server, tmp_path):
    backup = tmp_path / "backup"
    assert stackwell("backup", "--data", server.data, backup).returncode == 0

    for command, status, cause in [
        (["backup", "--data", server.data], 2, "an argument is missing"),
        (["backup", "--data", server.data, backup], 1, "needs a new folder"),
        (["backup", "--data", server.data, tmp_path / "no/such"], 1, "No such file or directory"),
        (["backup", "--data", tmp_path / "nothing", tmp_path / "other"], 1, "not a data folder"),
        (["restore", backup, "--data", server.data], 1, "locked by another server"),
        (["restore", backup, "--data", backup], 1, "has data already"),
        (["check", "--data", tmp_path / "nothing"], 1, "not a data folder"),
    ]:
        refused = stackwell(*command)
        assert (refused.returncode, cause in refused.stderr) == (status, True), refused
    assert sorted(path.name for path in tmp_path.iterdir()) == ["backup", "data"]
