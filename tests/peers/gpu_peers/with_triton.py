"""Triton: a kernel for each pass. A program takes a run of columns in each of a few rows."""

import runpy
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import torch
import triton

from formulas.expression import PEAK, Results, Value
from formulas.source import Symbol, real_functions

from .domain import Pass, Runner, passes, stepping
from .kernel import Kernel
from .with_torch import TorchArrays

# The columns and rows of a program, which has four warps.
BLOCKS = [(128, 1), (128, 4), (256, 4), (512, 1), (512, 4)]


class TritonSource(Kernel):
    FUNCTIONS = {
        **real_functions("tl.NAME({})"),
        "minimum": "tl.minimum({}, {})",
        "maximum": "tl.maximum({}, {})",
        "equal": "{} == {}",
        "where": "tl.where({}, {}, {})",
        "float32": "{}.to(tl.float32)",
        "uint8": "{}.to(tl.uint8)",
    }

    def peak(self) -> Value:
        return self.let(f"tl.load({PEAK})")

    def load(self, name: str, dx: int, dy: int) -> Value:
        return self.let(f"tl.load({name} + {{}})", self.offset(name, dx, dy))

    def store(self, name: str, offset: Symbol, row: list[Symbol]) -> None:
        dtype = self.case.grid(name).dtype
        self.lines.append(f"tl.store({name}_out + {offset.name}, {row[0].name}.to(tl.{dtype}))")

    def store_peak(self, value: Symbol) -> None:
        self.lines.append(f'tl.atomic_max({PEAK}_out, tl.max({value.name}), sem="relaxed")')

    def source(self, columns: int) -> str:
        parameters = ", ".join([*self.reads, *(f"{name}_out" for name in self.writes)])
        body = "\n    ".join(self.lines)
        return f"""
import triton
import triton.language as tl

@triton.jit
def kernel({parameters}):
    x = tl.program_id(0) * {columns} + tl.arange(0, {columns})
    y = tl.program_id(1) * {self.patch[1]}
    {body}
"""


def define(source: str) -> triton.JITFunction:
    """Triton reads a kernel's source from its file, when it is defined."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "kernel.py")
        path.write_text(source)
        return runpy.run_path(str(path))["kernel"]


class Triton(TorchArrays):
    def compile_pass(self, block: tuple[int, int], work: Pass) -> Callable[[Results], Results]:
        code = TritonSource(self.case, self.size, (1, block[1]), work)
        kernel, programs = define(code.source(block[0])), (self.size[0] // block[0], self.size[1] // block[1])
        dtypes = ("float32" if it == PEAK else self.case.grid(it).dtype for it in [*code.reads, *code.writes])
        kernel.warmup(*(getattr(torch, dtype) for dtype in dtypes), grid=programs)

        def run(state: Results) -> Results:
            results = {name: self.empty(name) for name in code.writes}
            kernel[programs](*(state[name] for name in code.reads), *results.values())
            return results

        return run

    def compile(self, block: tuple[int, int]) -> Runner:
        compiled = {work: self.compile_pass(block, work) for work in passes(self.case)}
        return stepping(self.case, lambda work, state: compiled[work](state))

    def variants(self) -> dict[str, Callable[[], Runner]]:
        return {f"{x}x{y} cells a program": partial(self.compile, (x, y)) for x, y in BLOCKS}


PEER = Triton
