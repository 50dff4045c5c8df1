"""Formulas on whole arrays, for the libraries that fuse array operations."""

from types import ModuleType

import numpy as np

from formulas.case import Case, applied, reads
from formulas.expression import PEAK, Results, Value

from .domain import Domain, Pass


class Arrays(Domain):
    """`library` has NumPy's functions. Offsets are indices, which a compiler turns into arithmetic."""

    def __init__(self, case: Case, size: tuple[int, int], library: ModuleType, state: Results) -> None:
        super().__init__(case, size)
        self.library, self.state = library, state

    def convert(self, value: Value, dtype: str) -> Value:
        return value.astype(dtype)

    def arange(self, count: int) -> Value:
        return self.library.arange(count, dtype="int32")

    def call(self, function: str, *arguments: Value) -> Value:
        if function in ("float32", "uint8"):
            return self.convert(arguments[0], function)
        if function == "equal":
            return arguments[0] == arguments[1]
        if function in ("minimum", "maximum") and isinstance(arguments[1], int | float):
            bounds = (None, arguments[1]) if function == "minimum" else (arguments[1], None)
            return self.library.clip(arguments[0], *bounds)
        return getattr(self.library, function)(*arguments)

    def peak(self) -> Value:
        return self.state[PEAK]

    def position(self, axis: int) -> Value:
        return self.arange(self.size[axis]).reshape((-1, 1) if axis else (1, -1))

    def load(self, name: str, dx: int, dy: int) -> Value:
        cells = self.state[name]
        cells = cells[self.index(name, 1, dy).reshape(-1), :] if dy else cells
        return cells[:, self.index(name, 0, dx).reshape(-1)] if dx else cells

    def run(self, work: Pass) -> Results:
        return {
            name: value.max().reshape(1) if name == PEAK else self.convert(value, self.case.grid(name).dtype)
            for name, value in self.evaluate(work).items()
        }


def first_peak(case: Case, size: tuple[int, int], grids: Results) -> Value:
    """An array of one number, from NumPy's arrays. It is 1 for a case that has no peak."""
    if not case.peak:
        return np.ones(1, "float32")
    return Arrays(case, size, np, grids).run(Pass(applied(case.peak, case.stored()), reads(case.peak)))[PEAK]
