"""Numba: `prange` over strips, loops along rows that LLVM vectorises, and the steps' loop compiled."""

import llvmlite.binding
import numba
import numpy as np

from formulas.source import real_functions

from .cell import arguments, indented, parameters
from .peer import THREADS, Runner, Variant
from .plan import Plan
from .rows import InStrips, Loop, Row, Strips

# By default LLVM leaves a loop scalar if it needs many tests for overlap between its rows.
for option in ["runtime-memory-check-threshold", "vectorize-memory-check-threshold"]:
    llvmlite.binding.set_option("", f"--{option}=10000")
numba.set_num_threads(THREADS)


class Python(Row):
    # An index that might be negative would keep the loop scalar.
    ELEMENT = "{array}[{name}, np.uint64(column + i + {dx})]"
    TYPED = "np.TYPE({})"
    FUNCTIONS = {
        **real_functions("np.NAME({})"),
        "minimum": "{0} if {0} < {1} else {1}",
        "maximum": "{0} if {0} > {1} else {1}",
        "equal": "{} == {}",
        "where": "{1} if {0} else {2}",
        "float32": "np.float32({})",
        "uint8": "np.uint8({})",
    }


def row_lines(strips: Strips, loop: Loop) -> list[str]:
    row = loop.row
    targets = [row.element(it.array, it.dtype, 0, 0) for it in row.writes]
    stores = [f"{to} = {value}" for to, value in zip(targets, row.results, strict=False)]
    body = [*row.lines, *(stores or [f"peak = max(peak, {row.results[0]})"])]
    rows = [f"{it.name} = np.uint64({strips.index(it, loop.lead)})" for it in row.slices.values()]
    lines = [
        *rows,
        f"column = {loop.column}",
        f"for i in range(nx + {loop.extra}):",
        *(f"    {it}" for it in body),
    ]
    return [f"if y >= top - {loop.early}:", *(f"    {it}" for it in lines)]


def source(plan: Plan, cycle: list[list[int]], count: int) -> str:
    strips, grids = Strips(plan, Python), parameters(plan)
    rings = [
        f"{name} = np.empty(({rows}, {grids[0]}.shape[1]), np.{dtype})"
        for name, (rows, dtype) in strips.rings.items()
    ]

    def function(name: str, first: list[str], loops: list[Loop]) -> str:
        return f"""
@njit(**SETTINGS)
def {name}(nx, top, bottom, peak, {", ".join(grids)}):
    {indented([*first, f"for y in range(top - {max(it.early for it in loops)}, bottom):"], 1)}
        {indented([line for it in loops for line in row_lines(strips, it)], 2)}
    return peak
"""

    def in_parallel(name: str, peak: str) -> list[str]:
        call = f"peaks[k] = {name}(nx, tops[k], tops[k + 1], {peak}"
        turns = [
            f"    if call % {len(cycle)} == {index}: {call}, {', '.join(f'a{it}' for it in indices)})"
            for index, indices in enumerate(cycle)
        ]
        return ["for k in prange(len(peaks)):", *turns]

    functions, step = [function("strip", rings, strips.loops)], in_parallel("strip", "peak")
    if strips.peak:
        functions.append(function("greatest", [], [strips.peak]))
        step = [*in_parallel("greatest", "np.float32(0)"), "peak = max(peaks)", *step]
    return f"""import numpy as np
from numba import njit, prange

SETTINGS = dict(fastmath=True, error_model="numpy", cache=True)
{"".join(functions)}
@njit(parallel=True, **SETTINGS)
def run(calls, nx, tops, peaks, {", ".join(f"a{it}" for it in range(count))}):
    peak = np.float32(0)
    for call in range(calls):
        {indented(step, 2)}
"""


class Numba(InStrips):
    def load(self, variant: Variant) -> Runner:
        plan, frames = Plan(self.case, variant["depth"]), self.frames
        cycle = [arguments(plan, *call) for call in frames.cycle(plan)]
        compiled = self.module(source(plan, cycle, len(frames.arrays))).run
        tops = np.linspace(0, self.size[1], variant["strips"] + 1).astype(int)
        values = (self.columns, tops, np.zeros(variant["strips"], np.float32), *frames.arrays)
        compiled(0, *values)
        return self.runner(plan, lambda calls: compiled(calls, *values))
