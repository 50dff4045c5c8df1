"""What Numba and Rust share: threads take strips, and slide every stage down them a row at a time."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

from formulas.expression import CHEAP, EXPENSIVE, PASS, Expr, Stage

from .cell import Cell, arrays
from .frames import FRAME
from .peer import THREADS, Framed, Variant
from .plan import Plan, depths, is_heavy

# Rows are whole multiples of this, so that loops have no scalar remainder.
COLUMNS = 64


@dataclass(frozen=True)
class Slice:
    """A row of an array, from `first` columns after the loop's first."""

    name: str
    array: str
    dtype: str
    dy: int
    first: int = 0


class Row(Cell):
    """A loop over `i`. What is updated in place is reached by one name."""

    # The cell `{dx}` to the right of the `i`th, which is `{offset}` after the `i`th of the slice `{name}`.
    ELEMENT: str

    def __init__(self, plan: Plan, values: Iterable[Expr], outputs: list[str]) -> None:
        values, self.first = list(values), -plan.margin
        self.writes = [Slice(f"out{i}", it, values[i].dtype, 0) for i, it in enumerate(outputs)]
        self.slices = {(it.array, 0): it for it in self.writes}
        self.offsets: set[tuple[str, int]] = set()
        super().__init__(plan, values)
        self.reads = [it for it in self.slices.values() if it not in self.writes]

    def element(self, array: str, dtype: str, dx: int, dy: int) -> str:
        found = self.slices.setdefault(
            (array, dy), Slice(f"in{len(self.slices)}", array, dtype, dy, self.first)
        )
        self.offsets.add((found.name, dx - found.first))
        return self.ELEMENT.format(array=array, name=found.name, dx=dx, offset=dx - found.first)


@dataclass(frozen=True)
class Loop:
    """How a stage is computed in the turn of row `y`."""

    row: Row
    # It computes row `y + lead`, once `y` is within `early` rows of the strip.
    lead: int
    early: int
    # Its first column in the arrays, and how many more than the domain's it has.
    column: int
    extra: int


class Strips:
    def __init__(self, plan: Plan, language: type[Row]) -> None:
        self.loops = [self.loop(plan, it, language(plan, it.values, arrays(plan, it))) for it in plan.stages]
        self.early = max(it.early for it in self.loops)
        self.peak = Loop(language(plan, [plan.peak], []), 0, 0, FRAME, 0) if plan.peak else None
        # The rows and type of each ring. They are as wide as the grids' arrays.
        self.rings = {
            name: (plan.history(stage) + 1, value.dtype)
            for stage in plan.stages[:-1]
            for name, value in zip(arrays(plan, stage), stage.values, strict=True)
        }

    @staticmethod
    def loop(plan: Plan, stage: Stage, row: Row) -> Loop:
        reach = plan.reach[stage]
        left = math.ceil(reach.left / 16) * 16
        extra = math.ceil((left + reach.right) / COLUMNS) * COLUMNS
        return Loop(row, reach.below, reach.above + reach.below, FRAME - left, extra)

    def index(self, part: Slice, lead: int) -> str:
        """The row of its array."""
        row = f"y + {FRAME + lead + part.dy}"
        return f"({row}) % {self.rings[part.array][0]}" if part.array in self.rings else row


class InStrips(Framed):
    @property
    def columns(self) -> int:
        return math.ceil(self.size[0] / COLUMNS) * COLUMNS

    def variants(self) -> list[Variant]:
        # Numba takes minutes over every stage of a heavy program.
        levels = [EXPENSIVE] if is_heavy(self.case) else [PASS, EXPENSIVE, CHEAP]
        return [{"depth": it, "strips": THREADS} for it in depths(self.case, levels)]

    def neighbours(self, variant: Variant) -> list[Variant]:
        return [{**variant, "strips": it} for it in (1, 8 * THREADS)]
