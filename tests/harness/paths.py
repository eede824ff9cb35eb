"""Where things are. STACKWELL_BUILD names another build folder, such as one with sanitizers."""

import os
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("STACKWELL_BUILD") or ROOT / "build").resolve()
STACKWELL = BUILD / "bin" / "stackwell"
COLLECTOR = BUILD / "bin" / "stackwell-collector"


def workload(name: str) -> Path:
    """A program built from tests/workloads."""
    return BUILD / "workloads" / name
