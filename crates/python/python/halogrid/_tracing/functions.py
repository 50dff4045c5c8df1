"""The built-in functions and the control statements of a traced program."""

from __future__ import annotations

import contextlib
import functools
import operator
from collections.abc import Iterable, Iterator

from .._native import Operand, Tracer
from .context import create_error, get_trace
from .spans import find_user_span
from .values import Value, ValueLike, Variable, call_builtin, to_operand, trace_value


def abs(value: ValueLike, /) -> Value:
    """Returns the absolute value of `value`."""
    return call_builtin("abs", value)


def sign(value: ValueLike, /) -> Value:
    """Returns -1, 0 or 1 by the sign of `value`."""
    return call_builtin("sign", value)


def floor(value: ValueLike, /) -> Value:
    """Rounds `value` down, to a float."""
    return call_builtin("floor", value)


def ceil(value: ValueLike, /) -> Value:
    """Rounds `value` up, to a float."""
    return call_builtin("ceil", value)


def round(value: ValueLike, /) -> Value:
    """Rounds `value` to the nearest integer, with ties to even, as a float."""
    return call_builtin("round", value)


def sqrt(value: ValueLike, /) -> Value:
    """Returns the square root of `value`."""
    return call_builtin("sqrt", value)


def exp(value: ValueLike, /) -> Value:
    """Returns e to the power of `value`."""
    return call_builtin("exp", value)


def log(value: ValueLike, /) -> Value:
    """Returns the natural logarithm of `value`."""
    return call_builtin("log", value)


def sin(angle: ValueLike, /) -> Value:
    """Returns the sine of `angle`, in radians."""
    return call_builtin("sin", angle)


def cos(angle: ValueLike, /) -> Value:
    """Returns the cosine of `angle`, in radians."""
    return call_builtin("cos", angle)


def tan(angle: ValueLike, /) -> Value:
    """Returns the tangent of `angle`, in radians."""
    return call_builtin("tan", angle)


def tanh(value: ValueLike, /) -> Value:
    """Returns the hyperbolic tangent of `value`."""
    return call_builtin("tanh", value)


def is_nan(value: ValueLike, /) -> Value:
    """Returns whether `value` is NaN."""
    return call_builtin("is_nan", value)


def hypot(a: ValueLike, b: ValueLike, /) -> Value:
    """Returns the length of the vector (`a`, `b`)."""
    return call_builtin("hypot", a, b)


def atan2(a: ValueLike, b: ValueLike, /) -> Value:
    """Returns the angle of the vector (`b`, `a`), in radians."""
    return call_builtin("atan2", a, b)


def pow(base: ValueLike, exponent: ValueLike, /) -> Value:
    """Returns `base` to the power of `exponent`, as a float."""
    return call_builtin("pow", base, exponent)


def clamp(value: ValueLike, low: ValueLike, high: ValueLike, /) -> Value:
    """Limits `value` to the range from `low` to `high`."""
    return call_builtin("clamp", value, low, high)


def sum_all(value: ValueLike, /) -> Value:
    """Returns the sum of `value` over the domain, as a scalar."""
    return call_builtin("sum_all", value)


def min_all(value: ValueLike, /) -> Value:
    """Returns the minimum of `value` over the domain, as a scalar."""
    return call_builtin("min_all", value)


def max_all(value: ValueLike, /) -> Value:
    """Returns the maximum of `value` over the domain, as a scalar."""
    return call_builtin("max_all", value)


def min(first: ValueLike | Iterable[ValueLike], /, *others: ValueLike) -> Value:
    """Returns, at each cell, the minimum of `first` and `others`, or of the iterable `first`."""
    return _fold_values("min", first, others)


def max(first: ValueLike | Iterable[ValueLike], /, *others: ValueLike) -> Value:
    """Returns, at each cell, the maximum of `first` and `others`, or of the iterable `first`."""
    return _fold_values("max", first, others)


def sum(values: Iterable[ValueLike], /) -> Value:
    """Adds `values` at each cell, from the left. Unlike Python's `sum`, it does not start with `0 +`."""
    return _fold_values("+", values, ())


def _fold_values(name: str, first: ValueLike | Iterable[ValueLike], others: tuple[ValueLike, ...]) -> Value:
    values = [first, *others] if others or not isinstance(first, Iterable) else list(first)
    if not values:
        raise create_error("this iterable is empty", "give at least one value")
    initial = trace_value(Tracer.copy, to_operand(values[0]))
    return functools.reduce(functools.partial(call_builtin, name), values[1:], initial)


def width(grid: Variable, /) -> Value:
    """Returns the number of columns of `grid`."""
    return trace_value(Tracer.width, _get_grid_operand(grid))


def height(grid: Variable, /) -> Value:
    """Returns the number of rows of `grid`."""
    return trace_value(Tracer.height, _get_grid_operand(grid))


def _get_grid_operand(grid: Variable) -> Operand:
    if not isinstance(grid, Variable):
        raise create_error("only a grid has a width and a height", "name a table; the domain is `nx` by `ny`")
    return to_operand(grid)


def repeat(count: int, /) -> contextlib.AbstractContextManager[None]:
    """Runs the assignments of a `with` block `count` times in each step. The block is traced once."""
    tracer, span = get_trace().tracer, find_user_span()
    # It is opened here, so that a call without `with` is an error.
    tracer.begin_repeat(span, operator.index(count))

    @contextlib.contextmanager
    def close_on_exit() -> Iterator[None]:
        yield
        tracer.end_repeat(span)

    return close_on_exit()


def until(condition: ValueLike, /) -> None:
    """Makes a step the last if the scalar `condition` holds at this point."""
    get_trace().tracer.until(find_user_span(), to_operand(condition))
