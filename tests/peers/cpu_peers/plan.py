"""One call of a peer: its stages in order, how far each must reach, and where its results go."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass

from formulas.case import Case, applied
from formulas.expression import CHEAP, PASS, PEAK, Evaluator, Expr, Stage, Value, keep

# A grid's name, or a stage.
Source = str | Stage


@dataclass(frozen=True)
class Reach:
    """The cells that are needed beyond each side of the results."""

    left: int = 0
    right: int = 0
    above: int = 0
    below: int = 0

    def including(self, reader: "Reach", dx: int, dy: int) -> "Reach":
        return Reach(
            max(self.left, reader.left - dx),
            max(self.right, reader.right + dx),
            max(self.above, reader.above - dy),
            max(self.below, reader.below + dy),
        )

    @property
    def most(self) -> int:
        return max(self.left, self.right, self.above, self.below)


class Reads(Evaluator):
    """What some values read, at which offsets. `trace` describes all their arithmetic."""

    def __init__(self, values: Iterable[Expr], depth: int) -> None:
        super().__init__(depth)
        self.found: list[tuple[Source, int, int]] = []
        self.trace: list[tuple[object, ...]] = []
        self.call("results", *(self.value(it, 0, 0) for it in values))

    def call(self, function: str, *arguments: Value) -> Value:
        self.trace.append((function, *arguments))
        return f"#{len(self.trace)}"

    def apply(self, expr: Expr, arguments: list[Value]) -> Value:
        return self.call(expr.op, expr.dtype, *arguments)

    def peak(self) -> Value:
        return PEAK

    def read(self, name: str, dx: int, dy: int) -> Value:
        self.found.append((name, dx, dy))
        return name, dx, dy

    def kept(self, stage: Stage, index: int, dx: int, dy: int) -> Value:
        self.found.append((stage, dx, dy))
        return [it for it, _, _ in self.found].index(stage), index, dx, dy


def after_steps(case: Case, steps: int) -> dict[str, Expr]:
    """The grids that change, in terms of those before. One step leaves its renames to the caller."""
    grids = case.stored()
    for step in range(steps):
        before = dict(grids)
        for formula in case.passes:
            results = applied(formula, grids)
            if step + 1 < steps or formula is not case.passes[-1]:
                results = dict(zip(results, keep(PASS, *results.values()), strict=True))
            grids |= results
        grids |= {new: before[old] for new, old in case.renames.items()}
    return {name: grids[name] for name in [*case.compared, *(case.renames if steps > 1 else [])]}


class Plan:
    """Some steps as one sweep, which keeps the stages up to level `depth`."""

    def __init__(self, case: Case, depth: int, steps: int = 1) -> None:
        self.case, self.depth, self.steps = case, depth, steps
        self.results = after_steps(case, steps)
        self.last = Stage(tuple(self.results.values()), PASS)
        self.peak = applied(case.peak, case.stored())[PEAK] if case.peak else None
        # Each stage comes after those that it reads.
        self.reads: dict[Stage, Reads] = {}
        self.visit(self.last)
        self.stages = list(self.reads)
        self.reach: dict[Source, Reach] = {self.last: Reach()}
        for stage in reversed(self.stages):
            for source, dx, dy in self.reads[stage].found:
                self.reach[source] = self.reach.get(source, Reach()).including(self.reach[stage], dx, dy)
        self.margin = max(it.most for it in self.reach.values())
        self.operations = sum(len(it.trace) for it in self.reads.values())
        # For a result that needs no spare array, the grid whose array it overwrites.
        self.homes = {name: home for name in self.results if (home := self.home(name))}

    def visit(self, stage: Stage) -> None:
        if stage not in self.reads:
            reads = Reads(stage.values, self.depth)
            for source, _, _ in reads.found:
                if isinstance(source, Stage):
                    self.visit(source)
            self.reads[stage] = reads

    def history(self, stage: Stage) -> int:
        """How many rows before its newest one are still read, if each stage leads by its reach below."""
        return max(
            self.reach[stage].below - self.reach[reader].below - dy
            for reader, reads in self.reads.items()
            for source, _, dy in reads.found
            if source is stage
        )

    def home(self, name: str) -> str | None:
        if name in self.case.outputs:
            return name
        home = next((new for new, old in self.case.renames.items() if old == name), name)
        others = Reads((it for other, it in self.results.items() if other != name), self.depth)
        is_free = self.reach.get(home) == Reach() and all(it != home for it, _, _ in others.found)
        return home if is_free and self.steps == 1 else None

    def digest(self) -> str:
        """It changes when the arithmetic does."""
        reads = [*self.reads.values(), Reads([self.peak] if self.peak else [], PASS)]
        return hashlib.sha256(repr([self.case.grids, *(it.trace for it in reads)]).encode()).hexdigest()[:12]


def is_heavy(case: Case) -> bool:
    """Whether a cell takes so many operations that a few rows at once would fill the registers."""
    return Plan(case, CHEAP).operations > 120


def depths(case: Case, levels: list[int]) -> list[int]:
    """The levels that keep different stages, except those that would repeat far too much work."""
    plans = {len(plan.stages): plan for plan in (Plan(case, it) for it in reversed(levels))}.values()
    least = min(it.operations for it in plans)
    return sorted(it.depth for it in plans if it.operations <= 2.5 * least)
