"""Runs Python and the `halogrid` command in child processes, for the tests."""

import json
import os
import subprocess
import sys
import textwrap
from pathlib import Path

ROOT = Path(__file__).parents[3]
EXAMPLES = ROOT / "docs/examples"
# Only a hang reaches it.
TIMEOUT_SECONDS = 120


def run_python(script, **variables):
    """Runs `script` with `hg` and `np` imported and the environment `variables` set, and expects success."""
    source = "import halogrid as hg, numpy as np\n" + textwrap.dedent(script)
    process = subprocess.run(
        [sys.executable, "-c", source],
        env=os.environ | {"HALOGRID_DEVICE": "cpu"} | variables,
        capture_output=True,
        text=True,
        timeout=TIMEOUT_SECONDS,
    )
    assert process.returncode == 0, process.stderr
    return process


def run_command(*arguments):
    """Runs `halogrid run` with `arguments` on the CPU, and returns its JSON summary."""
    command = [sys.executable, "-m", "halogrid", "run", "--device", "cpu", "--json", *map(str, arguments)]
    process = subprocess.run(command, capture_output=True, text=True, timeout=TIMEOUT_SECONDS)
    assert process.returncode == 0, process.stderr
    return json.loads(process.stdout)
