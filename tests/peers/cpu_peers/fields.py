"""Taichi and its fork Quadrants: one kernel for a step, on dense fields, parallel over each stage's rows."""

from contextlib import redirect_stdout
from functools import cached_property
from types import ModuleType

import numpy as np

from formulas.expression import EXPENSIVE, PASS, Value
from formulas.source import real_functions

from .cell import Cell, arguments, arrays, indented, parameters
from .frames import FRAME
from .peer import THREADS, Framed, Grids, Runner, Variant
from .plan import Plan, depths


class Python(Cell):
    TYPED = "ti.cast({}, ti.TYPE)"
    FUNCTIONS = {
        **real_functions("ti.NAME({})"),
        "minimum": "ti.min({}, {})",
        "maximum": "ti.max({}, {})",
        "equal": "{} == {}",
        "where": "ti.select({}, {}, {})",
        "float32": "ti.cast({}, ti.f32)",
        "uint8": "ti.cast({}, ti.u8)",
    }

    def element(self, array: str, dtype: str, dx: int, dy: int) -> str:
        return f"{array}[y + {FRAME + dy}, x + {FRAME + dx}]"


class OnFields(Framed):
    LIBRARY: ModuleType

    def variants(self) -> list[Variant]:
        return [{"depth": it} for it in depths(self.case, [PASS, EXPENSIVE])]

    def field(self, dtype: str) -> Value:
        return self.LIBRARY.field(getattr(self.LIBRARY, dtype), self.frames.arrays[0].shape)

    @cached_property
    def fields(self) -> list[Value]:
        # This frees the fields of the case before. A literal has the default type before it is cast.
        is_double = any(it.dtype == "float64" for it in self.case.grids.values())
        ti = self.LIBRARY
        settings = {"offline_cache_file_path": str(self.directory), "log_level": ti.ERROR}
        with redirect_stdout(None):
            ti.init(ti.cpu, ti.f64 if is_double else ti.f32, cpu_max_num_threads=THREADS, **settings)
        return [self.field(it.dtype.name) for it in self.frames.arrays]

    def source(self, plan: Plan, names: list[str]) -> str:
        (nx, ny), lines = self.size, ["peak = ti.cast(0, ti.f32)"]
        if plan.peak:
            cell = Python(plan, [plan.peak])
            lines.append(f"""for y in range({ny}):
        most = ti.cast(0, ti.f32)
        for x in range({nx}):
            {indented([*cell.lines, f"most = ti.max(most, {cell.results[0]})"], 3)}
        ti.atomic_max(peak, most)""")
        for stage in plan.stages:
            cell, reach = Python(plan, stage.values), plan.reach[stage]
            stores = zip(arrays(plan, stage), cell.results, strict=True)
            lines.append(f"""for y in range({-reach.above}, {ny + reach.below}):
        for x in range({-reach.left}, {nx + reach.right}):
            {indented([*cell.lines, *(f"{cell.element(to, '', 0, 0)} = {it}" for to, it in stores)], 3)}""")
        return f"""import {self.LIBRARY.__name__} as ti

def kernel({", ".join(names)}):
  @ti.kernel
  def step():
    {indented(lines, 1)}
  return step
"""

    def load(self, variant: Variant) -> Runner:
        plan, frames, fields = Plan(self.case, variant["depth"]), self.frames, self.fields
        stages = {
            name: self.field(value.dtype)
            for stage in plan.stages[:-1]
            for name, value in zip(arrays(plan, stage), stage.values, strict=True)
        }
        kernel = self.module(self.source(plan, [*parameters(plan), *stages])).kernel
        cycle = [
            kernel(*(fields[it] for it in arguments(plan, *call)), *stages.values())
            for call in frames.cycle(plan)
        ]

        def start(grids: Grids) -> None:
            frames.start(grids)
            for field, array in zip(fields, frames.arrays, strict=True):
                field.from_numpy(array)

        def run(calls: int) -> None:
            for call in range(calls):
                cycle[call % len(cycle)]()
            self.LIBRARY.sync()

        def results(calls: int) -> Grids:
            for field, array in zip(fields, frames.arrays, strict=True):
                np.copyto(array, field.to_numpy())
            return frames.results(plan, calls)

        run(len(cycle))
        return Runner(start, run, results)
