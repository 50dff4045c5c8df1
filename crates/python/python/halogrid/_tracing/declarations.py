"""Declares the params, grids and vars of a traced program."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Literal, NamedTuple, TypeAlias

from .._native import Operand, Span, Tracer
from .context import create_error, get_trace
from .rebinding import LocalName
from .spans import find_user_frame, find_user_span
from .values import Value, ValueLike, Variable, call_builtin, to_operand, trace_value

if TYPE_CHECKING:
    import numpy.typing as npt


class ElementType:
    """The type of a grid, param or var. `f32`, `f64`, `i32` and `u32` can also be called, as casts."""

    def __init__(self, name: str) -> None:
        self.name = name

    def __repr__(self) -> str:
        return f"halogrid.{self.name}"

    def __call__(self, value: ValueLike, /) -> Value:
        """Converts `value` as Rust's `as` does."""
        return call_builtin(self.name, value)


f16, f32, f64 = ElementType("f16"), ElementType("f32"), ElementType("f64")
i16, i32 = ElementType("i16"), ElementType("i32")
u8, u16, u32 = ElementType("u8"), ElementType("u16"), ElementType("u32")


class Rule(NamedTuple):
    """A boundary rule that has a value."""

    name: str
    value: ValueLike


DTypeLike: TypeAlias = "ElementType | npt.DTypeLike"
RuleLike: TypeAlias = Literal["edge", "wrap", "symmetric", "antisymmetric", "reflect"] | Rule
BoundaryLike: TypeAlias = RuleLike | Mapping[Literal["x", "y", "x0", "x1", "y0", "y1"], RuleLike] | None


def constant(value: ValueLike, /) -> Rule:
    """Returns the boundary rule by which every cell outside is the scalar `value`."""
    return Rule("constant", value)


def antisymmetric(value: ValueLike, /) -> Rule:
    """Returns the boundary rule that mirrors the cells about the scalar `value` on the wall."""
    return Rule("antisymmetric", value)


def param(name: str, dtype: DTypeLike = f32, *, default: ValueLike | None = None) -> Value:
    """Declares the scalar `name`, which the caller sets. Without a `default`, it is required."""
    return trace_value(Tracer.declare_param, name, _get_type_name(dtype), _to_optional_operand(default))


def var(name: str, dtype: DTypeLike = f32, *, initial: ValueLike | None = None) -> Variable:
    """Declares the scalar `name`, which is carried from step to step and starts at `initial`."""
    span = find_user_span()
    operand = get_trace().tracer.declare_var(span, name, _get_type_name(dtype), _to_optional_operand(initial))
    return _create_variable(operand, span, name, is_written=True)


def state(
    name: str, dtype: DTypeLike = f32, *, boundary: BoundaryLike = None, initial: ValueLike | None = None
) -> Variable:
    """Declares the grid `name`, which is carried from step to step. Without data, it starts at `initial`."""
    return _declare_grid("state", name, dtype, boundary, initial)


def input(name: str, dtype: DTypeLike = f32, *, boundary: BoundaryLike = None) -> Variable:
    """Declares the read-only grid `name`, of the domain's size."""
    return _declare_grid("input", name, dtype, boundary)


def table(name: str, dtype: DTypeLike = f32, *, boundary: BoundaryLike = None) -> Variable:
    """Declares the read-only grid `name`, of any size."""
    return _declare_grid("table", name, dtype, boundary)


def output(name: str, dtype: DTypeLike = f32, *, boundary: BoundaryLike = None) -> Variable:
    """Declares the grid `name`, which every step assigns."""
    return _declare_grid("output", name, dtype, boundary)


def _declare_grid(
    role: str, name: str, dtype: DTypeLike, boundary: BoundaryLike, initial: ValueLike | None = None
) -> Variable:
    sides = (
        boundary
        if isinstance(boundary, Mapping)
        else {}
        if boundary is None
        else dict.fromkeys("xy", boundary)
    )
    rules = [(side, *_convert_rule(rule)) for side, rule in sides.items()]
    span, type_name = find_user_span(), _get_type_name(dtype)
    operand = get_trace().tracer.declare_grid(
        span, role, name, type_name, rules, _to_optional_operand(initial)
    )
    return _create_variable(operand, span, name, is_written=role in ("state", "output"))


def _create_variable(operand: Operand, span: Span, name: str, is_written: bool) -> Variable:
    variable = Variable(operand, span, name, LocalName(find_user_frame(), name))
    if is_written:
        get_trace().variables.append(variable)
    return variable


def _convert_rule(rule: object) -> tuple[str, Operand | None]:
    return (rule.name, to_operand(rule.value)) if isinstance(rule, Rule) else (str(rule), None)


def _to_optional_operand(value: ValueLike | None) -> Operand | None:
    return None if value is None else to_operand(value)


def _get_type_name(dtype: DTypeLike) -> str:
    """Returns the language's name for `dtype`. Its own names come first, since NumPy's "u8" has 8 bytes."""
    if isinstance(dtype, ElementType):
        return dtype.name
    if isinstance(dtype, str) and dtype[1:] in ("8", "16", "32", "64"):
        return dtype
    import numpy as np

    try:
        numpy_type = np.dtype(dtype)
    except TypeError:
        help = "use a type such as `hg.f32` or `numpy.float32`; give a value as `default=` or `initial=`"
        raise create_error(f"{dtype!r} is not a type", help) from None
    return f"{numpy_type.kind}{8 * numpy_type.itemsize}" if numpy_type.kind in "fiu" else numpy_type.name
