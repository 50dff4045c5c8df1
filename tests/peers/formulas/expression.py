"""Values over the grid, as in the kernel language, and their evaluation in a peer's own terms."""

import operator
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

# A library's array or expression, or a variable of a kernel.
Value = Any
Results = dict[str, Value]

# How much is saved by keeping a stage: a whole pass, much work, or a little.
PASS, EXPENSIVE, CHEAP = range(3)

OPERATORS = {"add": "+", "sub": "-", "mul": "*", "truediv": "/", "or_": "|", "lt": "<"}


def function(op: str, dtype: str | None = None, *, swapped: bool = False) -> Callable[..., "Expr"]:
    """Without a `dtype`, the result has that of the first operand that is neither a number nor a truth."""

    def apply(*operands: "Expr | float") -> "Expr":
        types = (it.dtype for it in operands if isinstance(it, Expr) and it.dtype != "bool")
        return Expr(op, dtype or next(types), operands[::-1] if swapped else operands)

    return apply


@dataclass(frozen=True, eq=False, repr=False)
class Expr:
    """A function of the position. `e[dx, dy]` is `e` at that offset."""

    op: str
    dtype: str
    operands: tuple[Any, ...]

    def __getitem__(self, offset: tuple[int, int]) -> "Expr":
        return Expr("shift", self.dtype, (self, *offset))

    __add__, __radd__ = function("add"), function("add", swapped=True)
    __sub__, __rsub__ = function("sub"), function("sub", swapped=True)
    __mul__, __rmul__ = function("mul"), function("mul", swapped=True)
    __truediv__, __rtruediv__ = function("truediv"), function("truediv", swapped=True)
    __or__, __lt__ = function("or_", "bool"), function("lt", "bool")
    __gt__ = function("lt", "bool", swapped=True)


# These have NumPy's names.
minimum, maximum, absolute, where = map(function, ["minimum", "maximum", "abs", "where"])
sqrt, exp = function("sqrt"), function("exp")
equal, float32, uint8 = function("equal", "bool"), function("float32", "float32"), function("uint8", "uint8")

# The one scalar: the greatest value of a case's `peak` when the step starts.
PEAK = "peak"
peak = Expr(PEAK, "float32", ())


def grid(name: str, dtype: str) -> Expr:
    return Expr("grid", dtype, (name,))


@dataclass(frozen=True, eq=False, repr=False)
class Stage:
    """Values that one loop computes."""

    values: tuple[Expr, ...]
    level: int


def keep(level: int, *values: Expr) -> list[Expr]:
    """The same values, which a peer may compute once and keep for their readers."""
    stage = Stage(values, level)
    return [Expr("kept", it.dtype, (stage, index)) for index, it in enumerate(values)]


class Evaluator(ABC):
    """Evaluates each expression once for each offset. Stages with a level above `depth` are inlined."""

    def __init__(self, depth: int = PASS) -> None:
        self.depth, self.value = depth, cache(self.computed)

    @abstractmethod
    def read(self, name: str, dx: int, dy: int) -> Value: ...

    @abstractmethod
    def call(self, function: str, *arguments: Value) -> Value:
        """The NumPy function of that name."""

    @abstractmethod
    def peak(self) -> Value: ...

    def kept(self, stage: Stage, index: int, dx: int, dy: int) -> Value:
        return self.value(stage.values[index], dx, dy)

    def number(self, number: float, dtype: str) -> Value:
        return number

    def apply(self, expr: Expr, arguments: list[Value]) -> Value:
        if expr.op in OPERATORS:
            return getattr(operator, expr.op)(*arguments)
        return self.call(expr.op, *arguments)

    def computed(self, expr: Expr, dx: int, dy: int) -> Value:
        match expr.op, expr.operands:
            case "grid", (name,):
                return self.read(name, dx, dy)
            case "shift", (inner, i, j):
                return self.value(inner, dx + i, dy + j)
            case "kept", (stage, index) if stage.level <= self.depth:
                return self.kept(stage, index, dx, dy)
            case "kept", (stage, index):
                return self.value(stage.values[index], dx, dy)
            case "peak", ():
                return self.peak()
        dtype = [it.dtype for it in expr.operands if isinstance(it, Expr)][-1]
        return self.apply(
            expr,
            [
                self.value(it, dx, dy) if isinstance(it, Expr) else self.number(it, dtype)
                for it in expr.operands
            ],
        )
