"""Finds the user's source code that an operation comes from."""

import functools
import itertools
import linecache
import sys
from types import CodeType, FrameType

from .._native import Span

_LIBRARY_PACKAGES = ("halogrid", "numpy")


def find_user_frame() -> FrameType:
    """Returns the innermost frame that is outside Halogrid and the libraries that dispatch to it."""
    frame = sys._getframe(1)
    while frame.f_back and frame.f_globals.get("__name__", "").partition(".")[0] in _LIBRARY_PACKAGES:
        frame = frame.f_back
    return frame


def find_user_span() -> Span:
    """Returns the span of the expression that the user's code is evaluating."""
    frame = find_user_frame()
    code = frame.f_code
    line, end_line, start, end = _get_position(code, frame.f_lasti)
    if end_line != line:
        end = None
    return create_span(code, line or frame.f_lineno, start, end)


def create_span(code: CodeType, line: int, start: int | None = None, end: int | None = None) -> Span:
    """Creates the span of the bytes from `start` to `end` on `line` of the file that defines `code`."""
    text = linecache.getline(code.co_filename, line).rstrip("\r\n")
    return Span(_format_file_name(code.co_filename), line, text, start or 0, end or sys.maxsize)


@functools.lru_cache(maxsize=4096)
def _get_position(code: CodeType, offset: int) -> tuple[int | None, ...]:
    """Returns the first and last line and column of the bytecode at `offset` in `code`."""
    return next(itertools.islice(code.co_positions(), offset // 2, None))


def _format_file_name(file_name: str) -> str:
    """Returns `file_name` as a traceback shows it. IPython names its cells, as in `Cell In[3]`."""
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    label = shell and shell.compile.format_code_name(file_name)
    # A path may hold surrogates, which UTF-8 cannot encode.
    return " ".join(label) if label else file_name.encode(errors="backslashreplace").decode()
