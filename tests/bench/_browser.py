"""What the benchmarks that run in a browser share."""

import json
import subprocess

from harness import BUILD, ROOT, clean_environment


def run_script(name: str) -> dict[str, float]:
    """Runs an npm script, whose last line is its figures as JSON."""
    output = subprocess.run(
        ["npm", "run", "-s", name],
        cwd=ROOT,
        env=clean_environment(STACKWELL_BUILD=str(BUILD)),
        stdout=subprocess.PIPE,
        text=True,
        check=True,
    ).stdout
    return json.loads(output.splitlines()[-1])
