"""A pass as the source of a kernel."""

from abc import abstractmethod
from functools import reduce

from formulas.case import Case
from formulas.expression import PEAK, Value
from formulas.source import Source, Symbol

from .domain import Domain, Pass


class Kernel(Source, Domain):
    """Its parameters are the grids that it reads, the peak, and then `writes` with `_out` after each name."""

    def __init__(self, case: Case, size: tuple[int, int], patch: tuple[int, int], work: Pass) -> None:
        Source.__init__(self)
        Domain.__init__(self, case, size, patch)
        self.reads = [*work.reads, PEAK]
        rows = [[self.evaluate(work, i, j) for i in range(patch[0])] for j in range(patch[1])]
        self.writes = list(rows[0][0])
        for name in self.writes:
            if name == PEAK:
                peaks = (cell[PEAK] for row in rows for cell in row)
                self.store_peak(reduce(lambda a, b: self.call("maximum", a, b), peaks))
            else:
                for j, row in enumerate(rows):
                    self.store(name, self.offset(name, 0, j), [cell[name] for cell in row])

    @abstractmethod
    def store(self, name: str, offset: Symbol, row: list[Symbol]) -> None: ...

    @abstractmethod
    def store_peak(self, value: Symbol) -> None: ...

    def position(self, axis: int) -> Value:
        return Symbol(self, "xy"[axis])

    def offset(self, name: str, dx: int, dy: int) -> Value:
        return self.index(name, 1, dy) * self.size[0] + self.index(name, 0, dx)
