"""The source that computes one cell of a stage, for peers that are given loops."""

from abc import abstractmethod
from collections.abc import Iterable

from formulas.expression import PEAK, Evaluator, Expr, Stage, Value
from formulas.source import Source, Symbol

from .plan import Plan


class Cell(Source, Evaluator):
    """Arrays are named after their grids, or by `array`."""

    # Gives a number or a result the type `TYPE`, so that nothing is widened.
    TYPED: str

    def __init__(self, plan: Plan, values: Iterable[Expr]) -> None:
        Source.__init__(self)
        Evaluator.__init__(self, plan.depth)
        self.plan = plan
        self.results = [self.value(it, 0, 0).name for it in values]

    @abstractmethod
    def element(self, array: str, dtype: str, dx: int, dy: int) -> str: ...

    def typed(self, value: Value, dtype: str) -> Value:
        return self.let(self.TYPED.replace("TYPE", dtype), value)

    def number(self, number: float, dtype: str) -> Value:
        return self.typed(int(number) if dtype == "uint8" else float(number), dtype)

    def apply(self, expr: Expr, arguments: list[Value]) -> Value:
        value = super().apply(expr, arguments)
        return self.typed(value, expr.dtype) if expr.dtype == "uint8" else value

    def peak(self) -> Value:
        return Symbol(self, PEAK)

    def read(self, name: str, dx: int, dy: int) -> Value:
        return self.let(self.element(name, self.plan.case.grid(name).dtype, dx, dy))

    def kept(self, stage: Stage, index: int, dx: int, dy: int) -> Value:
        return self.let(self.element(arrays(self.plan, stage)[index], stage.values[index].dtype, dx, dy))


def arrays(plan: Plan, stage: Stage) -> list[str]:
    """Where a stage's values go."""
    if stage is plan.last:
        return [plan.homes.get(name, f"{name}_out") for name in plan.results]
    return [f"stage{plan.stages.index(stage)}_{index}" for index in range(len(stage.values))]


def parameters(plan: Plan) -> list[str]:
    """The arrays of a call: the grids that it only reads, and then those that it writes."""
    written = arrays(plan, plan.last)
    return [*(name for name in plan.case.grids if name not in written), *written]


def arguments(plan: Plan, now: dict[str, int], written: dict[str, int]) -> list[int]:
    """The same, for one call of `Frames.cycle`."""
    indices = now | dict(zip(arrays(plan, plan.last), written.values(), strict=True))
    return [indices[name] for name in parameters(plan)]


def indented(lines: Iterable[str], levels: int) -> str:
    """For a template in which the first line is indented already."""
    return ("\n" + "    " * levels).join(lines)
