"""A plan as a scheduled Halide pipeline: overlapped tiles, with every stage sliding down them.

A grid is indexed by the column and row within a tile, and by the tile's own column and row. So one compiled
pipeline serves for any size of domain and tile. The loop down a tile takes turns of a few rows, and in each
turn every stage adds that many rows to its ring.

Halide's own sliding windows take minutes to compile beyond eight stages, and leave the stages unaligned.
So the rings are folded by hand, and promises keep bounds inference from widening anything.
"""

import functools
import math
from dataclasses import dataclass
from pathlib import Path

import halide as hl

from formulas.case import Case, applied
from formulas.expression import PEAK, Evaluator, Expr, Stage, Value

from .frames import FRAME
from .plan import Plan

TARGET = hl.get_host_target().with_feature(hl.TargetFeature.NoAsserts)
TYPES = {"float32": hl.Float(32), "float64": hl.Float(64), "uint8": hl.UInt(8)}
FUNCTIONS = {"minimum": hl.min, "maximum": hl.max, "where": hl.select, "equal": lambda a, b: a == b}
# The vectors across the widest tile. Rings have room for that many, which makes their strides constant.
WIDEST = 256

x, row, turn, across, down, tile, lane = map(hl.Var, "x row turn across down tile lane".split())


@dataclass(frozen=True)
class Schedule:
    steps: int
    # Stages up to this level are kept, and the others inlined.
    depth: int
    # The rows and vectors that a loop computes at once.
    rows: int
    vectors: int = 1
    # Whether the grids are prefetched, four rows ahead.
    prefetch: bool = False


def lanes(case: Case) -> int:
    return int(min(TARGET.natural_vector_size(TYPES[case.grid(it).dtype]) for it in case.compared))


def warming(plan: Plan, schedule: Schedule) -> int:
    """The turns that fill the rings, above a tile's first row."""
    return math.ceil(max(plan.reach[it].above + plan.reach[it].below for it in plan.stages) / schedule.rows)


class Pipeline(Evaluator):
    """Its arguments are the case's grids, and then the plan's results.

    With a peak, each list ends with the same buffer, of one row for each tile. A call leaves the greatest
    value of each column there, which spares the next call a pass.
    """

    def __init__(self, case: Case, schedule: Schedule) -> None:
        super().__init__(schedule.depth)
        self.plan = Plan(case, schedule.depth, schedule.steps)
        self.schedule, self.lanes = schedule, lanes(case)
        self.inputs = {name: hl.ImageParam(TYPES[it.dtype], 4, name) for name, it in case.grids.items()}
        self.peaks = hl.ImageParam(hl.Float(32), 3, "peaks")
        self.first = next(iter(self.inputs.values()))
        # The arithmetic shows Halide that a tile is whole vectors.
        self.width = (self.first.dim(0).extent() - 2 * FRAME) / self.lanes * self.lanes
        self.counts = [self.first.dim(axis).extent() for axis in (2, 3)]
        self.greatest = hl.Func("greatest")
        columns = hl.RDom([(0, it) for it in (self.width, *self.counts)])
        self.greatest[()] = hl.f32(0)
        self.greatest[()] = hl.max(self.greatest[()], self.peaks[columns.x, columns.y, columns.z])
        self.greatest.compute_root().update().atomic().vectorize(columns.x, self.lanes)

        self.funcs: dict[Stage, Value] = {}
        for index, stage in enumerate(self.plan.stages):
            self.funcs[stage] = hl.Func(f"stage{index}")
            self.funcs[stage][x, row, turn, across, down] = tuple(self.definition(stage))
        self.result = self.funcs[self.plan.last]
        self.lay_out()
        self.arrange()

    def rows(self, value: Expr, lead: int) -> list[Value]:
        return [self.value(value, 0, lead + index) for index in range(self.schedule.rows)]

    def definition(self, stage: Stage) -> list[Value]:
        choices = [self.rows(it, self.plan.reach[stage].below) for it in stage.values]
        values = [hl.mux(row, it) if len(it) > 1 else it[0] for it in choices]
        if stage is not self.plan.last:
            return values
        if self.plan.case.peak:
            so_far = hl.select(turn == 0, hl.f32(0), self.peaks[x, across, down])
            news = self.rows(applied(self.plan.case.peak, self.plan.results)[PEAK], 0)
            values.append(functools.reduce(hl.max, news, so_far))
        # Bounds inference would see through a plain comparison, and start sliding by itself.
        return [hl.select(turn >> 31 == 0, it, hl.undef(it.type())) for it in values]

    def number(self, number: float, dtype: str) -> Value:
        return hl.cast(TYPES[dtype], hl.f64(float(number)))

    def call(self, function: str, *arguments: Value) -> Value:
        if function in TYPES:
            return hl.cast(TYPES[function], *arguments)
        return (FUNCTIONS.get(function) or getattr(hl, function))(*arguments)

    def peak(self) -> Value:
        return hl.Expr(self.greatest[()])

    def read(self, name: str, dx: int, dy: int) -> Value:
        return self.inputs[name][x + dx, turn * self.schedule.rows + dy, across, down]

    def kept(self, stage: Stage, index: int, dx: int, dy: int) -> Value:
        """Earlier turns are still in the ring. Lanes that read past its ends reach no result."""
        reach = self.plan.reach[stage]
        turns, within = divmod(dy - reach.below, self.schedule.rows)
        column = hl.unsafe_promise_clamped(x + dx, -reach.left, self.width - 1 + reach.right)
        values = self.funcs[stage][
            column, within, hl.unsafe_promise_clamped(turn + turns, turn, turn), across, down
        ]
        return hl.Expr(values[index] if len(stage.values) > 1 else values)

    def lay_out(self) -> None:
        """All grids have the same strides, so one index serves for all."""
        outputs, rows = self.result.output_buffers(), self.schedule.rows
        pitch, *between = (self.first.dim(axis).stride() for axis in (1, 2, 3))
        for buffer in self.inputs.values():
            for axis, least in enumerate([-FRAME, -FRAME, 0, 0]):
                buffer.dim(axis).set_min(least)
        for buffer in [*self.inputs.values()][1:]:
            for axis, stride in enumerate([pitch, *between], 1):
                buffer.dim(axis).set_stride(stride)
        for buffer in outputs[: len(self.plan.results)]:
            for axis, stride in enumerate([pitch, rows * pitch, *between], 1):
                buffer.dim(axis).set_stride(stride)
        early, turns = warming(self.plan, self.schedule), (self.first.dim(1).extent() - 2 * FRAME) / rows
        bounds = [(0, self.width), (0, rows), (-early, early + turns), *((0, it) for it in self.counts)]
        for axis, (least, extent) in enumerate(bounds):
            outputs[0].dim(axis).set_bounds(least, extent)

    def arrange(self) -> None:
        rows = self.schedule.rows
        for stage, func in self.funcs.items():
            func.split(x, x, lane, self.lanes * self.schedule.vectors, hl.TailStrategy.RoundUp)
            func.bound(row, 0, rows).reorder(lane, row, x, turn).vectorize(lane).unroll(
                row
            ).never_partition_all()
            if func is not self.result:
                reach = self.plan.reach[stage]
                left, right = (math.ceil(it / self.lanes) * self.lanes for it in (reach.left, reach.right))
                func.bound(x, -left, left + self.width + right)
                func.bound_storage(x, (WIDEST + 3) * self.lanes + left + right)
                func.store_at(self.result, tile).compute_at(self.result, turn)
                func.fold_storage(turn, 1 + math.ceil(self.plan.history(stage) / rows))
            if self.schedule.prefetch:
                ahead = {"at": x, "from": turn, "offset": 4 // rows}
                for name in sorted({it for it, _, _ in self.plan.reads[stage].found if isinstance(it, str)}):
                    func.prefetch(
                        image=self.inputs[name], strategy=hl.PrefetchBoundStrategy.NonFaulting, **ahead
                    )
        self.result.fuse(across, down, tile).parallel(tile)

    def compile(self, path: Path) -> None:
        """Writes an object that defines `sweep`."""
        target = TARGET.with_feature(hl.TargetFeature.NoRuntime).with_feature(hl.TargetFeature.NoBoundsQuery)
        arguments = [*self.inputs.values(), *([self.peaks] if self.plan.case.peak else [])]
        self.result.compile_to_object(str(path), arguments, "sweep", target)
