"""Devito: an operator with OpenMP and its own time loop, in which each stage has a subdomain."""

import pickle

import devito
import numpy as np
import sympy

from formulas.expression import EXPENSIVE, PASS, Evaluator, Expr, Stage, Value

from .frames import fill
from .peer import PROCESSOR, THREADS, Grids, Peer, Runner, Unsupported, Variant, code_of, digest
from .plan import Plan, Reach, depths

devito.configuration["log-level"] = "ERROR"
devito.configuration["language"] = "openmp"

FUNCTIONS: dict[str, Value] = {
    # Its equations have no conditional expression, so a truth is 0 or 1.
    "where": lambda truth, a, b: b + truth * (a - b),
    "float32": lambda a: a,
}
# SymPy would spend minutes on reasoning about these, so they go to C as unknown functions.
OPAQUE = {"minimum": "fmin", "maximum": "fmax", "abs": "fabs"}
# The frame's width, which keeps rows aligned.
MARGIN = 16


class Equations(Evaluator):
    def __init__(self, plan: Plan, size: tuple[int, int]) -> None:
        super().__init__(plan.depth)
        self.case = case = plan.case
        dtype = np.dtype(case.grid(case.compared[0]).dtype).type
        self.grid = devito.Grid(shape=(size[1] + 2 * MARGIN, size[0] + 2 * MARGIN), dtype=dtype)
        self.functions = {
            name: self.function(f"g_{name}", plan, name)
            for name in [*case.grids, *case.outputs]
            if name not in case.renames
        }
        self.stages: dict[Stage, list[Value]] = {}
        self.list: list[Value] = []
        if plan.peak:
            self.greatest = devito.Function(
                name="peak", shape=(1,), dimensions=(devito.Dimension("i"),), dtype=dtype
            )
            every_step = {"implicit_dims": self.grid.time_dim}
            self.list += [
                devito.Eq(self.greatest[0], 0, **every_step),
                devito.ReduceMax(
                    self.greatest[0], self.value(plan.peak, 0, 0), subdomain=self.region(Reach())
                ),
            ]
        for number, stage in enumerate(plan.stages):
            targets = [self.function(f"s{number}_{index}", plan) for index in range(len(stage.values))]
            if stage is plan.last:
                targets = [getattr(self.functions[it], "forward", self.functions[it]) for it in plan.results]
            self.stages[stage], region = targets, self.region(plan.reach[stage])
            every_step = {"implicit_dims": self.grid.time_dim} if not case.outputs else {}
            for target, value in zip(targets, stage.values, strict=True):
                self.list.append(devito.Eq(target, self.value(value, 0, 0), subdomain=region, **every_step))

    def function(self, name: str, plan: Plan, grid: str | None = None) -> Value:
        settings = {"name": name, "grid": self.grid, "space_order": MARGIN}
        if grid in self.case.grids and grid in plan.results:
            order = 2 if grid in self.case.renames.values() else 1
            buffers = order + (grid not in plan.homes or order == 1)
            return devito.TimeFunction(time_order=order, save=devito.Buffer(buffers), **settings)
        if grid is not None:
            settings["dtype"] = np.dtype(self.case.grid(grid).dtype).type
        return devito.Function(**settings)

    def region(self, reach: Reach) -> Value:
        sides = [(reach.above, reach.below), (reach.left, reach.right)]

        class Region(devito.SubDomain):  # type: ignore[misc]
            name = f"r{reach.left}_{reach.right}_{reach.above}_{reach.below}"

            def define(self, dimensions: list[Value]) -> dict[Value, tuple[str, int, int]]:
                return {
                    it: ("middle", MARGIN - a, MARGIN - b)
                    for it, (a, b) in zip(dimensions, sides, strict=True)
                }

        return Region(grid=self.grid)

    def shifted(self, function: Value, dx: int, dy: int) -> Value:
        y, x = self.grid.dimensions
        return function.subs({x: x + dx * x.spacing, y: y + dy * y.spacing})

    def read(self, name: str, dx: int, dy: int) -> Value:
        renames = self.case.renames
        return self.shifted(
            self.functions[renames[name]].backward if name in renames else self.functions[name], dx, dy
        )

    def kept(self, stage: Stage, index: int, dx: int, dy: int) -> Value:
        return self.shifted(self.stages[stage][index], dx, dy)

    def peak(self) -> Value:
        return self.greatest[0]

    def apply(self, expr: Expr, arguments: list[Value]) -> Value:
        if expr.dtype == "uint8":
            raise Unsupported("its equations are for reals, and this case computes with bytes")
        suffix = "f" * (self.grid.dtype is np.float32)
        if expr.op == "lt":
            return 0.5 - sympy.Function(f"copysign{suffix}")(0.5, arguments[0] - arguments[1])
        if expr.op in OPAQUE:
            return sympy.Function(OPAQUE[expr.op] + suffix)(*arguments)
        return super().apply(expr, arguments)

    def call(self, function: str, *arguments: Value) -> Value:
        return (FUNCTIONS.get(function) or getattr(devito, function))(*arguments)


class Devito(Peer):
    def variants(self) -> list[Variant]:
        return [{"depth": depths(self.case, [PASS, EXPENSIVE])[-1]}]

    def operator(self, plan: Plan) -> tuple[Value, dict[str, Value]]:
        """With the grids' functions. Its symbolic work can take a minute, so it is kept on disk."""
        key = digest(plan.digest(), self.size, PROCESSOR, devito.__version__, code_of(__file__))
        path = self.directory / f"{self.case.name}-{key}.pickle"
        if not path.exists():
            equations = Equations(plan, self.size)
            path.write_bytes(pickle.dumps((devito.Operator(equations.list), equations.functions)))
        operator, functions = pickle.loads(path.read_bytes())
        return operator, functions

    def load(self, variant: Variant) -> Runner:
        case = self.case
        operator, functions = self.operator(Plan(case, variant["depth"]))
        first = 1 if case.renames else 0

        def start(grids: Grids) -> None:
            for name in case.grids.keys() & functions.keys():
                cells = np.asarray(functions[name].data)
                for level in cells.reshape(-1, *cells.shape[-2:]):
                    fill(level, grids[name], MARGIN)
            for new, old in case.renames.items():
                fill(np.asarray(functions[old].data)[0], grids[new], MARGIN)

        def run(calls: int) -> None:
            if case.outputs:
                for _ in range(calls):
                    operator.apply(nthreads=THREADS)
            elif case.peak:
                # Devito would give the reduction a time loop of its own, ahead of all the steps.
                for time in range(first, first + calls):
                    operator.apply(time_m=time, time_M=time, nthreads=THREADS)
            else:
                operator.apply(time_m=first, time_M=first + calls - 1, nthreads=THREADS)

        def results(calls: int) -> Grids:
            levels = {it: np.asarray(functions[it].data) for it in case.compared}
            now = {name: it[(first + calls) % len(it)] if it.ndim == 3 else it for name, it in levels.items()}
            return {name: it[MARGIN:-MARGIN, MARGIN:-MARGIN] for name, it in now.items()}

        run(1)
        return Runner(start, run, results)
