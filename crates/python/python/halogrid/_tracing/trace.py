"""Calls a function under a new trace."""

import inspect
from collections.abc import Callable, Mapping

from .._errors import ArgumentError
from .._native import Program, Span, Tracer
from .context import Trace, current_trace
from .spans import create_span, find_user_span
from .values import Value


def program(function: Callable[..., None], /) -> Program:
    """Traces `function` once, and returns it as a `Program`. It is meant as a decorator."""
    return Program(function)


def trace_function(function: Callable[..., object], consts: Mapping[str, object] | None) -> Tracer:
    """Calls `function` with `consts` as keyword arguments, and returns the tracer that recorded it."""
    try:
        arguments = inspect.signature(function).bind(**consts or {})
    except TypeError as error:
        raise ArgumentError(
            f"cannot trace {getattr(function, '__name__', function)}: {error}. Its parameters are consts, "
            "which take defaults or `consts=`; declare grids and params in its body, as in "
            '`u = hg.state("u")`'
        ) from None
    trace = Trace()
    token = current_trace.set(trace)
    try:
        result = function(*arguments.args, **arguments.kwargs)
        if result is not None:
            raise _find_result_span(function, result).create_error(
                f"a traced function must return None, and this returned {type(result).__name__}",
                "assign results to a state, output or var, as in `u[x, y] = ...`",
            )
        for variable in trace.variables:
            variable._check_not_rebound()
    finally:
        current_trace.reset(token)
    return trace.tracer


def _find_result_span(function: Callable[..., object], result: object) -> Span:
    """Returns the span that computed `result`, or else the first line of `function`."""
    if type(result) is Value and result._span:
        return result._span
    code = getattr(function, "__code__", None)
    return create_span(code, code.co_firstlineno) if code else find_user_span()
