"""The trace in progress on this thread or task."""

from contextvars import ContextVar
from typing import Any

from .._native import Tracer
from .spans import find_user_span


class Trace:
    """Core's tracer, and the states, outputs and vars that have been declared with it."""

    def __init__(self) -> None:
        self.tracer = Tracer()
        self.variables: list[Any] = []


current_trace: ContextVar[Trace | None] = ContextVar("halogrid.trace", default=None)


def get_trace() -> Trace:
    """Returns the trace in progress, or raises `ProgramError`."""
    trace = current_trace.get()
    if trace is None:
        raise create_error(
            "declarations and values can be used only while a program is traced",
            "move this into a function that is decorated with `@hg.program`, or that such a function calls",
        )
    return trace


def create_error(message: str, help: str) -> Exception:
    """Creates a `ProgramError` that points at the expression that the user's code is evaluating."""
    return find_user_span().create_error(message, help)
