"""`python -m halogrid`, which runs the package's `halogrid` command."""

import os
import signal
import subprocess
import sys
from pathlib import Path
from typing import NoReturn


def run_command(arguments: list[str]) -> NoReturn:
    """Runs the command with `arguments`, and exits with its status."""
    command = str(Path(__file__).with_name("bin") / "halogrid")
    if sys.platform == "win32":
        # Windows has no exec. The command receives Ctrl-C from the console, and a handler is not inherited.
        signal.signal(signal.SIGINT, lambda *_: None)
        sys.exit(subprocess.call([command, *arguments]))
    # Python ignores these two, and the command would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    os.execv(command, [command, *arguments])


if __name__ == "__main__":
    run_command(sys.argv[1:])
