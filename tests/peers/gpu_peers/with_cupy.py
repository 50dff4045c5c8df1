"""CuPy: a raw CUDA kernel for each pass. A thread keeps a patch of cells in registers."""

from collections.abc import Callable
from functools import partial
from typing import Any

import cupy
import numpy as np
from numpy.typing import NDArray

from formulas.expression import PEAK, Results, Value
from formulas.source import Symbol, real_functions

from .domain import Pass, Peer, Runner, passes, stepping
from .kernel import Kernel

C_TYPES = {"float32": "float", "float64": "double", "uint8": "unsigned char"}
THREADS = (32, 4)
# The widest load, in bytes.
WIDEST = 16


class Cuda(Kernel):
    DEFINITION = "const auto {} = {};"
    FUNCTIONS = {
        **real_functions("NAME({})"),
        "minimum": "min({}, {})",
        "maximum": "max({}, {})",
        "abs": "fabs({})",
        "equal": "{} == {}",
        "where": "{} ? {} : {}",
        "float32": "float({})",
        "uint8": "int({})",
    }

    def literal(self, number: float) -> str:
        is_single = all(grid.dtype != "float64" for grid in self.case.grids.values())
        return repr(number) + ("f" if isinstance(number, float) and is_single else "")

    def c_type(self, name: str) -> str:
        return "float" if name == PEAK else C_TYPES[self.case.grid(name).dtype]

    def peak(self) -> Value:
        return self.let(f"*{PEAK}")

    def load(self, name: str, dx: int, dy: int) -> Value:
        if not 0 <= dx < self.patch[0]:
            return self.let(name + "[{}]", self.offset(name, dx, dy))
        row = self.let(f"load<{self.c_type(name)}>({name} + {{}})", self.offset(name, 0, dy))
        return self.let(f"{{}}.cell[{dx}]", row)

    def store(self, name: str, offset: Symbol, row: list[Symbol]) -> None:
        cells = ", ".join(f"({self.c_type(name)}){cell.name}" for cell in row)
        self.lines.append(f"store({name}_out + {offset.name}, Row<{self.c_type(name)}>{{{{{cells}}}}});")

    def store_peak(self, value: Symbol) -> None:
        # Positive floats are in the order of their bits.
        self.lines += [
            f"const int most = __reduce_max_sync(~0u, __float_as_int({value.name}));",
            f"if (threadIdx.x == 0 && most > *(int *){PEAK}_out) atomicMax((int *){PEAK}_out, most);",
        ]

    def source(self) -> str:
        parameters = [f"const {self.c_type(name)} *__restrict__ {name}" for name in self.reads]
        parameters += [f"{self.c_type(name)} *__restrict__ {name}_out" for name in self.writes]
        (columns, rows), body = self.patch, "\n    ".join(self.lines)
        return f"""
template <class T> struct alignas({columns} * sizeof(T)) Row {{ T cell[{columns}]; }};
template <class T> __device__ Row<T> load(const T *from) {{ return *(const Row<T> *)from; }}
template <class T> __device__ void store(T *to, Row<T> row) {{ *(Row<T> *)to = row; }}
extern "C" __global__ void __launch_bounds__({THREADS[0] * THREADS[1]}) pass({", ".join(parameters)}) {{
    const int x = (blockIdx.x * {THREADS[0]} + threadIdx.x) * {columns};
    const int y = (blockIdx.y * {THREADS[1]} + threadIdx.y) * {rows};
    {body}
}}"""


class CuPy(Peer):
    def empty(self, name: str) -> Value:
        if name == PEAK:
            return cupy.zeros(1, "float32")
        return cupy.empty(self.size[::-1], self.case.grid(name).dtype)

    def compile_pass(self, patch: tuple[int, int], work: Pass) -> Callable[[Results], Results]:
        code = Cuda(self.case, self.size, patch, work)
        kernel = cupy.RawKernel(code.source(), "pass")
        kernel.compile()
        groups = tuple(self.size[axis] // (patch[axis] * THREADS[axis]) for axis in (0, 1))

        def run(state: Results) -> Results:
            results = {name: self.empty(name) for name in code.writes}
            kernel(groups, THREADS, (*(state[name] for name in code.reads), *results.values()))
            return results

        return run

    def compile(self, patch: tuple[int, int]) -> Runner:
        compiled = {work: self.compile_pass(patch, work) for work in passes(self.case)}
        return stepping(self.case, lambda work, state: compiled[work](state))

    def variants(self) -> dict[str, Callable[[], Runner]]:
        wide = WIDEST // max(np.dtype(self.case.grid(name).dtype).itemsize for name in self.case.compared)
        patches = [(1, 1), (1, 4), (wide, 1), (wide, 2), (wide, 4), (wide // 2, 2), (wide // 2, 4)]
        return {f"{x}x{y} cells a thread": partial(self.compile, (x, y)) for x, y in patches}

    def upload(self, cells: NDArray[Any], repeats: tuple[int, ...]) -> Value:
        return cupy.tile(cupy.asarray(cells), repeats)

    def download(self, array: Value) -> NDArray[Any]:
        cells: NDArray[Any] = array.get()
        return cells

    def wait(self, state: Results) -> None:
        cupy.cuda.Device().synchronize()


PEER = CuPy
