"""Warp: a kernel for each stage, in which a logical thread computes one row, on NumPy's own memory.

A CPU launch is serial but releases the GIL, so each stage is launched in strips from a pool of threads.
"""

from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import numpy as np
import warp as wp

from formulas.expression import EXPENSIVE, PASS, Value
from formulas.source import real_functions

from .cell import Cell, arguments, arrays, indented, parameters
from .frames import FRAME, framed
from .peer import THREADS, Framed, Runner, Variant
from .plan import Plan, depths

wp.config.log_level = wp.LOG_WARNING
POOL = ThreadPoolExecutor(THREADS)


class Python(Cell):
    TYPED = "wp.TYPE({})"
    FUNCTIONS = {
        **real_functions("wp.NAME({})"),
        # `wp.min` and `wp.max` handle NaN, which takes more instructions.
        "minimum": "wp.where({0} < {1}, {0}, {1})",
        "maximum": "wp.where({0} > {1}, {0}, {1})",
        "equal": "wp.uint8({} == {})",
        "where": "wp.where({}, {}, {})",
        "float32": "wp.float32({})",
        "uint8": "wp.uint8({})",
    }

    def element(self, array: str, dtype: str, dx: int, dy: int) -> str:
        return f"{array}[y + {FRAME + dy}, x + {FRAME + dx}]"


def generate_kernel(index: int, dtypes: dict[str, str], shape: tuple[int, ...], body: list[str]) -> str:
    """Returns the source of a kernel that runs `body` for row `y`, on arrays of `shape` and `dtypes`."""
    declarations = [f"{name}_argument: wp.array2d(dtype=wp.{dtype})" for name, dtype in dtypes.items()]
    # These views have constant strides, without which LLVM leaves the loop along a row scalar.
    views = [
        f"{name} = wp.array(ptr={name}_argument.ptr, shape={shape}, dtype=wp.{dtype})"
        for name, dtype in dtypes.items()
    ]
    return f"""
@wp.kernel
def kernel{index}(top: int, peaks: wp.array(dtype=wp.float32), {", ".join(declarations)}):
    y = top + wp.tid()
    {indented([*views, *body], 1)}
"""


class Warp(Framed):
    def variants(self) -> list[Variant]:
        return [{"depth": it, "strips": THREADS} for it in depths(self.case, [PASS, EXPENSIVE])]

    def neighbours(self, variant: Variant) -> list[Variant]:
        return [{**variant, "strips": 1}]

    def list_kernels(self, plan: Plan) -> list[tuple[list[str], range]]:
        """Returns the body and the rows of each kernel of a step. Any reduction is first."""
        (nx, ny), kernels = self.size, []
        if plan.peak:
            cell = Python(plan, [plan.peak])
            loop = [f"    {it}" for it in [*cell.lines, f"largest = wp.max(largest, {cell.results[0]})"]]
            body = ["largest = float(0)", f"for x in range({nx}):", *loop, "peaks[y] = largest"]
            kernels.append((body, range(ny)))
        for stage in plan.stages:
            cell, reach = Python(plan, stage.values), plan.reach[stage]
            stores = zip(arrays(plan, stage), cell.results, strict=True)
            lines = [*cell.lines, *(f"{cell.element(array, '', 0, 0)} = {value}" for array, value in stores)]
            body = ["peak = peaks[0]", f"for x in range({-reach.left}, {nx + reach.right}):"]
            kernels.append(([*body, *(f"    {it}" for it in lines)], range(-reach.above, ny + reach.below)))
        return kernels

    def load(self, variant: Variant) -> Runner:
        wp.config.kernel_cache_dir = str(self.directory)
        wp.init()
        plan, frames = Plan(self.case, variant["depth"]), self.frames
        stages = {
            name: framed(self.size, value.dtype, len(frames.arrays) + index)
            for stage in plan.stages[:-1]
            for index, (name, value) in enumerate(zip(arrays(plan, stage), stage.values, strict=True))
        }
        cycle = [
            dict(zip(parameters(plan), (frames.arrays[it] for it in arguments(plan, *call)), strict=True))
            | stages
            for call in frames.cycle(plan)
        ]
        dtypes = {name: array.dtype.name for name, array in cycle[0].items()}
        kernels, peaks = self.list_kernels(plan), np.zeros(self.size[1], np.float32)
        module = self.module(
            'import warp as wp\n\nwp.set_module_options({"enable_backward": False, "fast_math": True})\n'
            + "".join(
                generate_kernel(index, dtypes, frames.arrays[0].shape, body)
                for index, (body, _) in enumerate(kernels)
            )
        )

        def record_launches(index: int, rows: range, cells: list[Value]) -> list[Value]:
            kernel, tops = (
                getattr(module, f"kernel{index}"),
                np.linspace(rows.start, rows.stop, variant["strips"] + 1),
            )
            views = [wp.from_dlpack(it) for it in [peaks, *cells]]
            return [
                wp.launch(kernel, bottom - top, [top, *views], device="cpu", record_cmd=True).launch
                for top, bottom in pairwise(map(int, tops))
            ]

        steps = [
            [record_launches(index, rows, [*call.values()]) for index, (_, rows) in enumerate(kernels)]
            for call in cycle
        ]

        def run(calls: int) -> None:
            for call in range(calls):
                for index, (first, *others) in enumerate(steps[call % len(steps)]):
                    futures = [POOL.submit(it) for it in others]
                    first()
                    for future in futures:
                        future.result()
                    if plan.peak and index == 0:
                        peaks[0] = peaks.max()

        return self.runner(plan, run)
