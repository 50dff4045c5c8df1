"""Reading a grid at an offset, by its boundary rules, and what every peer has in common."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

from numpy.typing import NDArray

from formulas.case import Case, applied, reads
from formulas.expression import Evaluator, Expr, Results, Value

# The steps of one call of a `Runner`.
STEPS = 10

# Runs `STEPS` steps, without waiting for them. It may spoil the arrays that it is given.
Runner = Callable[[Results], Results]


@dataclass(frozen=True, eq=False)
class Pass:
    """One sweep over memory. A result named `PEAK` leaves its greatest value for later passes."""

    results: dict[str, Expr]
    reads: tuple[str, ...]


@cache
def passes(case: Case) -> list[Pass]:
    """The last also finds the next step's peak, which spares a pass."""
    found = [Pass(applied(it, case.stored()), reads(it)) for it in case.passes]
    if case.peak:
        found[-1].results.update(applied(case.peak, found[-1].results))
    return found


class Domain(Evaluator):
    """Evaluates a pass. Each position stands for a `patch` of columns and rows, which divides the size."""

    def __init__(self, case: Case, size: tuple[int, int], patch: tuple[int, int] = (1, 1)) -> None:
        super().__init__()
        self.case, self.size, self.patch = case, size, patch

    @abstractmethod
    def position(self, axis: int) -> Value:
        """The column or the row of the patch's first cell."""

    @abstractmethod
    def load(self, name: str, dx: int, dy: int) -> Value:
        """The cell of a grid whose column and row `index` gives."""

    def index(self, name: str, axis: int, offset: int) -> Value:
        rule, n, i = self.case.grid(name).rules[axis], self.size[axis], self.position(axis) + offset
        if 0 <= offset < self.patch[axis]:
            return i
        if rule == "wrap":
            return (i + n) % n
        if rule in ("edge", "zero"):
            return self.call("maximum", i, 0) if offset < 0 else self.call("minimum", i, n - 1)
        gap = 0 if rule == "reflect" else 1
        return (
            self.call("maximum", i, -gap - i) if offset < 0 else self.call("minimum", i, 2 * n - 2 + gap - i)
        )

    def read(self, name: str, dx: int, dy: int) -> Value:
        value = self.load(name, dx, dy)
        for axis, (rule, offset) in enumerate(zip(self.case.grid(name).rules, (dx, dy), strict=True)):
            if rule in ("zero", "antisymmetric") and not 0 <= offset < self.patch[axis]:
                i = self.position(axis) + offset
                outside = i < 0 if offset < 0 else i >= self.size[axis]
                value = self.call("where", outside, 0.0 if rule == "zero" else -value, value)
        return value

    def evaluate(self, work: Pass, i: int = 0, j: int = 0) -> Results:
        """The results for one cell of the patch."""
        return {name: self.value(it, i, j) for name, it in work.results.items()}


def step(case: Case, run_pass: Callable[[Pass, Results], Results], state: Results) -> Results:
    after = state
    for work in passes(case):
        after = {**after, **run_pass(work, after)}
    after = {name: it for name, it in after.items() if name not in case.halfway}
    return {**after, **{new: state[old] for new, old in case.renames.items()}}


def stepping(case: Case, run_pass: Callable[[Pass, Results], Results]) -> Runner:
    def run(state: Results) -> Results:
        for _ in range(STEPS):
            state = step(case, run_pass, state)
        return state

    return run


class Peer(ABC):
    """A library, with one case on a domain of `size` columns and rows."""

    def __init__(self, case: Case, size: tuple[int, int]) -> None:
        self.case, self.size = case, size

    @abstractmethod
    def variants(self) -> dict[str, Callable[[], Runner]]:
        """The ways of doing it, by name. Each compiles when it is called, and runs nothing."""

    @abstractmethod
    def upload(self, cells: NDArray[Any], repeats: tuple[int, ...]) -> Value:
        """What `numpy.tile` gives, made on the device."""

    @abstractmethod
    def download(self, array: Value) -> NDArray[Any]: ...

    @abstractmethod
    def wait(self, state: Results) -> None: ...
