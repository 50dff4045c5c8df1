"""A program of Halogrid's, and the formulas that compute the same."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from .expression import Expr, grid

# Its parameters are named after the grids that it reads, and its results after those that it writes.
Formula = Callable[..., dict[str, Expr]]
# Columns and rows.
Size = tuple[int, int]


@dataclass(frozen=True)
class Grid:
    dtype: str
    # The boundary rule along x and along y.
    rules: tuple[str, str] = ("edge", "edge")


def everywhere(rule: str, dtype: str = "float32") -> Grid:
    return Grid(dtype, (rule, rule))


def reads(formula: Formula) -> tuple[str, ...]:
    return tuple(inspect.signature(formula).parameters)


def applied(formula: Formula, grids: Mapping[str, Expr]) -> dict[str, Expr]:
    return formula(*(grids[name] for name in reads(formula)))


@dataclass(frozen=True, eq=False)
class Case:
    program: Path
    # Those that a step starts from.
    grids: dict[str, Grid]
    # Boundary rules apply between one and the next.
    passes: tuple[Formula, ...]
    # Those of `grids` that have no first values, and get random bytes.
    images: tuple[str, ...] = ()
    outputs: dict[str, Grid] = field(default_factory=dict)
    # Those that only carry values between passes.
    halfway: dict[str, Grid] = field(default_factory=dict)
    # Each key gets the array that its value had before the step.
    renames: dict[str, str] = field(default_factory=dict)
    # Its one result is `PEAK`, and is not negative.
    peak: Formula | None = None
    size: Size = (4096, 4096)

    @property
    def name(self) -> str:
        return self.program.stem

    def grid(self, name: str) -> Grid:
        return {**self.grids, **self.outputs, **self.halfway}[name]

    def stored(self) -> dict[str, Expr]:
        """Every grid, as it is in memory."""
        return {name: grid(name, self.grid(name).dtype) for name in [*self.grids, *self.halfway]}

    @property
    def compared(self) -> list[str]:
        """The states and outputs that a step computes."""
        written = {name: None for formula in self.passes for name in applied(formula, self.stored())}
        return [name for name in written if name not in self.halfway]
