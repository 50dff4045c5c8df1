"""Arrays with a frame of fixed cells around them, which spares a peer all boundary work."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from formulas.case import Case, Size

from .plan import Plan

Cells = NDArray[Any]
# The frame's width. Whole vectors and tiles may run on into half of it.
FRAME = 128


def framed(size: Size, dtype: str, stagger: int) -> Cells:
    """Rows start on cache lines, and neither they nor arrays of another `stagger` share a cache's sets."""
    shape = (size[1] + 2 * FRAME, (math.ceil(size[0] / 64) | 1) * 64 + 2 * FRAME)
    count = math.prod(shape) * np.dtype(dtype).itemsize
    memory = np.empty(count + 8192, np.uint8)
    first = -memory.ctypes.data % 4096 + stagger * 704 % 4096
    return memory[first : first + count].view(dtype).reshape(shape)


def fill(array: Cells, cells: Cells, frame: int = FRAME) -> None:
    """Puts the cells inside the frame, and repeats the outermost ones across it."""
    bottom, right = (frame + count for count in cells.shape)
    rows = array[frame:bottom]
    rows[:, frame:right], rows[:, :frame], rows[:, right:] = cells, cells[:, :1], cells[:, -1:]
    array[:frame], array[bottom:] = rows[0], rows[-1]


class Frames:
    """A case's arrays. Calls take turns to read one array of a grid and write another."""

    def __init__(self, case: Case, size: Size) -> None:
        self.case, self.size = case, size
        spares = [name for name in [*case.compared, *case.renames] if name in case.grids]
        self.names = [*case.grids, *case.outputs, *spares]
        self.arrays = [framed(size, case.grid(name).dtype, index) for index, name in enumerate(self.names)]

    def start(self, grids: Mapping[str, Cells]) -> None:
        for name, array in zip(self.names, self.arrays, strict=True):
            if name in grids:
                fill(array, grids[name])

    def cycle(self, plan: Plan) -> list[tuple[dict[str, int], dict[str, int]]]:
        """The arrays that hold the grids before each call, and those that it writes, until they repeat."""
        own = len(self.case.grids) + len(self.case.outputs)
        now = {name: index for index, name in enumerate(self.names[:own])}
        spare = {name: index for index, name in enumerate(self.names[own:], own)}
        calls: list[tuple[dict[str, int], dict[str, int]]] = []
        while True:
            written = {it: now[plan.homes[it]] if it in plan.homes else spare[it] for it in plan.results}
            if (now, written) in calls:
                return calls
            calls.append((now, written))
            renames = self.case.renames if plan.steps == 1 else {}
            after = now | written | {new: now[old] for new, old in renames.items()}
            freed = {old: now[new] for new, old in renames.items()}
            spare |= {it: freed.get(it, now[it]) for it in written if it not in plan.homes}
            now = after

    def results(self, plan: Plan, calls: int) -> dict[str, Cells]:
        cycle, (nx, ny) = self.cycle(plan), self.size
        now, _ = cycle[calls % len(cycle)]
        return {it: self.arrays[now[it]][FRAME : FRAME + ny, FRAME : FRAME + nx] for it in self.case.compared}
