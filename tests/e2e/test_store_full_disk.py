"""The real server on a disk that is really full."""

import contextlib
import resource
import subprocess

import pytest

from harness import Server, wait_until
from harness.store import stacks, stackwell
from harness.wire import US_PER_DAY, Client, Profile, Sample, Verdict, now_us


class SmallDisk:
    """A file system of its own, which a file of ours fills to the last block."""

    def __init__(self, folder):
        self._ballast = folder / "ballast"

    def fill(self, _server):
        with self._ballast.open("ab", buffering=0) as file, pytest.raises(OSError, match="No space left"):
            while True:
                file.write(bytes(4096))

    def free(self, _server):
        self._ballast.unlink()


class SizeLimit:
    """No file of the server's may grow, nor be written past its first page."""

    def fill(self, server):
        resource.prlimit(server.pid, resource.RLIMIT_FSIZE, (4096, resource.RLIM_INFINITY))

    def free(self, server):
        resource.prlimit(server.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY, resource.RLIM_INFINITY))


@contextlib.contextmanager
def mounted(folder):
    """Gives whether a small tmpfs could be mounted there."""
    mount = ["mount", "-t", "tmpfs", "-o", "size=4m", "stackwell-test", folder]
    permitted = subprocess.run(mount, capture_output=True, check=False).returncode == 0
    try:
        yield permitted
    finally:
        if permitted:
            subprocess.run(["umount", "--lazy", folder], check=True)


@pytest.fixture(params=["tmpfs if permitted", "size limit"])
def disk(request, tmp_path):
    with mounted(tmp_path) if request.param != "size limit" else contextlib.nullcontext(False) as is_mounted:
        yield SmallDisk(tmp_path) if is_mounted else SizeLimit()


def profile(stack, days_ago=0):
    return Profile([Sample(stack, time_us=now_us() - days_ago * US_PER_DAY)])


def test_collectors_wait_queries_answer_and_service_resumes(disk, tmp_path):
    with Server(tmp_path / "data") as server:
        with Client(server.ingest) as client:
            client.store(profile("finished_day", days_ago=2))
        server.restart()

        with Client(server.ingest) as client:
            client.store(profile("today"))
            stored = {"finished_day": 1, "today": 1}
            disk.fill(server)

            # A log may have some room left in it.
            for name in (f"batch{number}" for number in range(100)):
                waiting = profile(name)
                answer = client.send(waiting)
                if answer.verdict != Verdict.STORED:
                    break
                stored[name] = 1
            assert (answer.verdict, answer.wait_ms > 0) == (Verdict.RETRY, True)
            assert any(cause in answer.reason for cause in ("full", "too large", "I/O error")), answer

            for days_ago in (2, 3):
                with Client(server.ingest) as other:
                    assert other.send(profile("not_stored", days_ago)).verdict == Verdict.RETRY

            readiness = server.get("/readyz")
            assert (readiness.status, server.get("/healthz").status) == (503, 200)
            assert "cannot store" in readiness.json()["error"]["message"]
            assert stacks(server) == stored

            disk.free(server)
            wait_until(lambda: server.get("/readyz").status == 200, "readiness")
            assert client.send(waiting, sequence=answer.sequence).verdict == Verdict.STORED
            client.store(profile("late", days_ago=2), profile("late", days_ago=3))

        server.kill()
        server.start()
        assert stacks(server) == stored | {name: 1, "late": 2}
        assert stackwell("check", "--data", server.data).returncode == 0


def test_a_server_that_was_killed_on_a_full_disk_starts_and_answers(disk, tmp_path):
    with Server(tmp_path / "data") as server:
        with Client(server.ingest) as client:
            client.store(profile("kept"), profile("kept", days_ago=1))
        disk.fill(server)
        server.kill()
        server.start()
        assert stacks(server) == {"kept": 2}
