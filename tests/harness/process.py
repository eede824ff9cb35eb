"""Starting, watching and measuring child processes."""

import contextlib
import os
import signal
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, TypeVar

T = TypeVar("T")
Word = str | int | float | Path


def clean_environment(**extra: str) -> dict[str, str]:
    """Our environment without STACKWELL_* variables, which the binaries would take for flags."""
    return {name: value for name, value in os.environ.items() if not name.startswith("STACKWELL_")} | extra


def wait_until(probe: Callable[[], T | None], what: str = "the condition", timeout: float = 15) -> T:
    """Polls until `probe` gives something true, and returns that."""
    deadline = time.monotonic() + timeout
    while not (result := probe()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {timeout:g} s for {what}")
        time.sleep(0.02)
    return result


@contextlib.contextmanager
def running(command: Sequence[Word], **popen: Any) -> Iterator[subprocess.Popen[str]]:  # noqa: ANN401
    """Runs a command in a process group of its own, and kills what is left of the group afterwards."""
    settings = {"env": clean_environment(), "stdin": subprocess.DEVNULL, "text": True} | popen
    with subprocess.Popen([str(word) for word in command], start_new_session=True, **settings) as process:
        try:
            yield process
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def cpu_seconds(pid: int) -> float:
    """User and system time of all the process's threads, without its children."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def _status_bytes(pid: int, field: str) -> int:
    for line in Path(f"/proc/{pid}/status").read_text().splitlines():
        if line.startswith(f"{field}:"):
            return int(line.split()[1]) * 1024
    raise ProcessLookupError(f"process {pid} has ended")


def rss_bytes(pid: int) -> int:
    return _status_bytes(pid, "VmRSS")


def peak_rss_bytes(pid: int) -> int:
    return _status_bytes(pid, "VmHWM")
