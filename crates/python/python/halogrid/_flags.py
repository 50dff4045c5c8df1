"""Changes the flags, for one block or globally."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TypedDict, Unpack

from ._native import Flags, get_flags, get_scope_variable, set_global_flags


class FlagChanges(TypedDict, total=False):
    enabled: bool
    benchmark: bool
    benchmark_limit: int
    deterministic: bool
    allow_tf32: bool
    allow_f16: bool


@contextmanager
def flags(**changes: Unpack[FlagChanges]) -> Iterator[Flags]:
    """Apply `changes` within a `with` block, on this thread or asyncio task alone."""
    scope, changed = get_scope_variable(), get_flags().replace(**changes)
    token = scope.set(changed)
    try:
        yield changed
    finally:
        scope.reset(token)


def set_flags(**changes: Unpack[FlagChanges]) -> Flags:
    """Apply `changes` globally, or until the enclosing `flags` block ends. Return the previous flags."""
    scope, previous = get_scope_variable(), get_flags()
    if scope.get() is None:
        set_global_flags(previous.replace(**changes))
    else:
        scope.set(previous.replace(**changes))
    return previous
