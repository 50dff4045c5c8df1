"""The symbolic values that a traced function computes with, and their operators."""

from __future__ import annotations

import numbers
import operator
from collections.abc import Callable, Mapping, Sequence
from types import EllipsisType
from typing import TYPE_CHECKING, Any, NoReturn, TypeAlias

from .._native import Operand, Span, Tracer
from .context import create_error, get_trace
from .rebinding import LocalName
from .spans import find_user_span

if TYPE_CHECKING:
    import numpy as np

ValueLike: TypeAlias = "Value | float | np.number[Any] | np.bool_"

# Repeated multiplication up to this exponent is as accurate as `pow`, and much faster.
_MAX_EXPANDED_EXPONENT = 16


def to_operand(value: object) -> Operand:
    """Converts a `Value`, or a Python or NumPy number. A number is a literal, with no type of its own."""
    if isinstance(value, Value):
        return value._use_operand()
    if getattr(value, "shape", None) == ():
        value = value.item()  # type: ignore[attr-defined]
    if isinstance(value, numbers.Real):
        return Operand(value)
    raise create_error(
        f"expected a value or a number, and this is of type {type(value).__name__}",
        "pass arrays to `run`, for a grid that `hg.input` or `hg.table` declares; index a list first",
    )


def trace_value(method: Callable[..., Operand], *arguments: object) -> Value:
    """Calls `method` of the current tracer with `arguments`, at the user's span."""
    span = find_user_span()
    return Value(method(get_trace().tracer, span, *arguments), span)


def call_builtin(name: str, *arguments: object) -> Value:
    """Applies the operator or function that the kernel language spells `name` to `arguments`."""
    return trace_value(Tracer.call, name, [to_operand(argument) for argument in arguments])


def where(condition: ValueLike, if_true: ValueLike, if_false: ValueLike, /) -> Value:
    """Returns `if_true` where `condition` holds, and `if_false` elsewhere, even if the other is NaN."""
    return trace_value(Tracer.select, to_operand(condition), to_operand(if_true), to_operand(if_false))


def _raise_to_power(base: ValueLike, exponent: ValueLike) -> Value:
    """Returns `base ** exponent`. Small integer exponents multiply, and so keep integers exact."""
    if isinstance(base, Value) and isinstance(exponent, numbers.Real):
        if exponent == 0.5:
            return call_builtin("sqrt", base)
        if isinstance(exponent, numbers.Integral) and 1 <= int(exponent) <= _MAX_EXPANDED_EXPONENT:
            power = base.copy()
            for bit in f"{int(exponent):b}"[1:]:
                power = power * power * base if bit == "1" else power * power
            return power
    return call_builtin("pow", base, exponent)


def _create_operator(name: str) -> Callable[[Value, ValueLike], Value]:
    return lambda self, other: call_builtin(name, self, other)


def _create_reflected_operator(name: str) -> Callable[[Value, ValueLike], Value]:
    return lambda self, other: call_builtin(name, other, self)


def _create_builtin(name: str) -> Callable[..., Value]:
    return lambda *arguments: call_builtin(name, *arguments)


_BUILTINS_BY_NUMPY_NAME = {
    **{name: name for name in "sign floor ceil sqrt exp log sin cos tan tanh hypot".split()},
    **{"add": "+", "subtract": "-", "multiply": "*", "divide": "/", "floor_divide": "//", "remainder": "%"},
    **{"left_shift": "<<", "right_shift": ">>", "bitwise_and": "&", "bitwise_or": "|", "bitwise_xor": "^"},
    **{
        "equal": "==",
        "not_equal": "!=",
        "less": "<",
        "less_equal": "<=",
        "greater": ">",
        "greater_equal": ">=",
    },
    **{"negative": "-", "invert": "!", "absolute": "abs", "fabs": "abs", "rint": "round", "isnan": "is_nan"},
    **{"minimum": "min", "maximum": "max", "arctan2": "atan2", "clip": "clamp", "round": "round"},
    **{"sum": "sum_all", "min": "min_all", "max": "max_all"},
}
_NUMPY_FUNCTIONS: dict[str, Callable[..., Value]] = {
    **{numpy_name: _create_builtin(name) for numpy_name, name in _BUILTINS_BY_NUMPY_NAME.items()},
    "where": where,
    "power": _raise_to_power,
    "square": lambda value: value * value,
    "logical_and": lambda a, b: where(a, b, False),
    "logical_or": lambda a, b: where(a, True, b),
    "logical_not": lambda a: where(a, False, True),
}


def _call_numpy_function(name: str, arguments: Sequence[object], options: Mapping[str, object]) -> Value:
    if name not in _NUMPY_FUNCTIONS:
        help = "use Halogrid's functions; read a neighbour as `u[x - 1, y]`"
        raise create_error(f"`numpy.{name}` cannot be traced", help)
    if options:
        message = f"`numpy.{name}` cannot be traced with the keyword arguments {', '.join(options)}"
        raise create_error(message, "pass only its operands, by position")
    return _NUMPY_FUNCTIONS[name](*arguments)


class Value:
    """A function of position, or a scalar, in a program that is being traced."""

    __slots__ = ("_operand", "_span")

    def __init__(self, operand: Operand, span: Span | None = None) -> None:
        self._operand = operand
        self._span = span

    def _use_operand(self) -> Operand:
        return self._operand

    def __repr__(self) -> str:
        return "<halogrid.Value>"

    def copy(self) -> Value:
        """Returns the value as it is at this point of the step. Later assignments do not change it."""
        return trace_value(Tracer.copy, to_operand(self))

    def __getitem__(self, index: tuple[ValueLike, ValueLike] | EllipsisType) -> Value:
        """Returns the value at the position `[ix, iy]`: the column, then the row."""
        if index is ...:
            return self.copy()
        if not isinstance(index, tuple) or len(index) != 2 or any(isinstance(it, slice) for it in index):
            help = "write `u[x - 1, y]` for every cell's neighbour, or `u[3, 4]` for one cell"
            raise create_error("a value takes two indices, and no slices", help)
        return trace_value(Tracer.index, to_operand(self), *map(to_operand, index))

    __add__, __radd__ = _create_operator("+"), _create_reflected_operator("+")
    __sub__, __rsub__ = _create_operator("-"), _create_reflected_operator("-")
    __mul__, __rmul__ = _create_operator("*"), _create_reflected_operator("*")
    __truediv__, __rtruediv__ = _create_operator("/"), _create_reflected_operator("/")
    __floordiv__, __rfloordiv__ = _create_operator("//"), _create_reflected_operator("//")
    __mod__, __rmod__ = _create_operator("%"), _create_reflected_operator("%")
    __lshift__, __rlshift__ = _create_operator("<<"), _create_reflected_operator("<<")
    __rshift__, __rrshift__ = _create_operator(">>"), _create_reflected_operator(">>")
    __and__, __rand__ = _create_operator("&"), _create_reflected_operator("&")
    __or__, __ror__ = _create_operator("|"), _create_reflected_operator("|")
    __xor__, __rxor__ = _create_operator("^"), _create_reflected_operator("^")
    __lt__, __le__ = _create_operator("<"), _create_operator("<=")
    __gt__, __ge__ = _create_operator(">"), _create_operator(">=")

    def __eq__(self, other: ValueLike) -> Value:  # type: ignore[override]
        return call_builtin("==", self, other)

    def __ne__(self, other: ValueLike) -> Value:  # type: ignore[override]
        return call_builtin("!=", self, other)

    def __pow__(self, exponent: ValueLike) -> Value:
        return _raise_to_power(self, exponent)

    def __rpow__(self, base: ValueLike) -> Value:
        return _raise_to_power(base, self)

    def __divmod__(self, other: ValueLike) -> tuple[Value, Value]:
        return self // other, self % other

    def __pos__(self) -> Value:
        return self.copy()

    def __neg__(self) -> Value:
        return call_builtin("-", self)

    def __invert__(self) -> Value:
        return call_builtin("!", self)

    def __abs__(self) -> Value:
        return call_builtin("abs", self)

    def __round__(self) -> Value:
        return call_builtin("round", self)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: object, **options: object) -> Value:
        name = ufunc.__name__ if method == "__call__" else f"{ufunc.__name__}.{method}"
        return _call_numpy_function(name, inputs, options)

    def __array_function__(
        self,
        function: Callable[..., Any],
        _: object,
        arguments: Sequence[object],
        options: Mapping[str, object],
    ) -> Value:
        return _call_numpy_function(function.__name__, arguments, options)

    def __bool__(self) -> NoReturn:
        raise create_error(
            "a traced value is not known until the program runs, so Python cannot branch on it",
            "write `hg.where(c, a, b)` for `if`; `&`, `|` and `~` for `and`, `or` and `not`; "
            "`(a < b) & (b < c)` for `a < b < c`; `hg.min` and `hg.max` for `min` and `max`; "
            "and `hg.until` for `while`",
        )

    def _reject_conversion(self) -> NoReturn:
        raise create_error(
            "a traced value is not known until the program runs, so it cannot become a Python number",
            "write `hg.sin` for `math.sin`, and `hg.f32` or `hg.i32` for `float` or `int`; "
            "to look values up by a traced index, use `hg.table`; "
            "a loop's count must be a Python number, and cells need no loop",
        )

    __float__ = __index__ = _reject_conversion

    def __iter__(self) -> NoReturn:
        raise create_error(
            "a traced value cannot be iterated over",
            "an expression applies to all cells; reduce it with `hg.sum_all`, `hg.min_all` or `hg.max_all`",
        )


# The position and the reserved scalars belong to every trace.
x, y = Value(Operand.X), Value(Operand.Y)
nx, ny = Value(Operand.NX), Value(Operand.NY)
step = Value(Operand.STEP)


def _create_inplace_operator(apply: Callable[[Any, Any], Value]) -> Callable[..., Variable]:
    def update_variable(self: Variable, other: ValueLike) -> Variable:
        self[...] = apply(self, other)
        return self

    return update_variable


class Variable(Value):
    """A declared grid or var. As a value, it stands for what it holds where it is used."""

    __slots__ = ("_local_name", "name")

    def __init__(self, operand: Operand, span: Span, name: str, local_name: LocalName) -> None:
        super().__init__(operand, span)
        self.name = name
        self._local_name = local_name

    def _use_operand(self) -> Operand:
        self._local_name.confirm_name(self)
        return self._operand

    def __repr__(self) -> str:
        return f"<halogrid.Variable {self.name}>"

    def __setitem__(self, index: tuple[Value, Value] | EllipsisType, value: ValueLike) -> None:
        """Replaces all cells at once, as `u[x, y] = value` or `u[...] = value`."""
        is_position = isinstance(index, tuple) and len(index) == 2 and index[0] is x and index[1] is y
        if not is_position and index is not ...:
            raise create_error(
                f"all cells of `{self.name}` are assigned at once, at the index `[x, y]` or `[...]`",
                f"to change some, write `{self.name}[x, y] = hg.where(condition, new, {self.name})`",
            )
        get_trace().tracer.assign(find_user_span(), to_operand(self), to_operand(value))

    __iadd__ = _create_inplace_operator(operator.add)
    __isub__ = _create_inplace_operator(operator.sub)
    __imul__ = _create_inplace_operator(operator.mul)
    __itruediv__ = _create_inplace_operator(operator.truediv)
    __ifloordiv__ = _create_inplace_operator(operator.floordiv)
    __imod__ = _create_inplace_operator(operator.mod)
    __ipow__ = _create_inplace_operator(operator.pow)
    __ilshift__ = _create_inplace_operator(operator.lshift)
    __irshift__ = _create_inplace_operator(operator.rshift)
    __iand__ = _create_inplace_operator(operator.and_)
    __ior__ = _create_inplace_operator(operator.or_)
    __ixor__ = _create_inplace_operator(operator.xor)

    def _check_not_rebound(self) -> None:
        """Raises `ProgramError` if the name that it was declared with now holds something else."""
        name, holder = self._local_name.name, self._local_name.get_value(default=self)
        # A loop may bind one name to several declarations in turn.
        if holder is self or (isinstance(holder, Variable) and holder._local_name.name == name):
            return
        span = holder._span if type(holder) is Value and holder._span else self._span
        assert span is not None
        raise span.create_error(
            f"`{name} = ...` rebinds the Python name, and does not assign to `{self.name}`",
            f"write `{name}[...] = value` to assign, or give the new value another name",
        )
