"""The cell magic `%%halo NAME`, which defines a program from the text of its cell."""

from __future__ import annotations

import keyword
import sys
from typing import TYPE_CHECKING

from .._errors import ProgramError
from .._native import Program

if TYPE_CHECKING:
    from IPython.core.interactiveshell import InteractiveShell


def load_ipython_extension(shell: InteractiveShell) -> None:
    """Registers `%%halo` with `shell`. IPython calls this for `%load_ext halogrid`."""
    from IPython.core.error import UsageError

    def define_program(line: str, cell: str) -> None:
        """%%halo NAME: parses the rest of the cell in the kernel language, and binds the program to NAME."""
        name = line.strip()
        if not name.isidentifier() or keyword.iskeyword(name):
            raise UsageError(f"%%halo takes the program's Python name, as in `%%halo heat`, not {name!r}")
        try:
            # The empty line stands for that of the magic, so that line numbers are the cell's.
            shell.user_ns[name] = Program("\n" + cell)
        except ProgramError as error:
            # IPython shows these lines in place of a traceback through its own code.
            lines = f"ProgramError: {error}".splitlines()
            error._render_traceback_ = lambda: lines  # type: ignore[attr-defined]
            raise

    shell.register_magic_function(define_program, "cell", "halo")


def register_in_running_shell() -> None:
    """Registers `%%halo` if the package is being imported inside IPython."""
    if "IPython" in sys.modules and (shell := sys.modules["IPython"].get_ipython()):
        load_ipython_extension(shell)
