"""Halide: the schedules and tiles that are tried, at one step per call and with steps fused by hand."""

import math
from dataclasses import asdict

import numpy as np

from formulas.expression import CHEAP, EXPENSIVE, PASS, PEAK

from .frames import FRAME
from .halide_library import buffer, pipeline, repeating
from .halide_pipeline import WIDEST, Schedule, lanes, warming
from .peer import THREADS, Framed, Grids, Runner, Unsupported, Variant
from .plan import Plan, depths, is_heavy

# The most that a call of fused steps may reach.
FARTHEST = 32
# The most operations in the loops of fused steps, which is about what the cache of instructions holds.
LONGEST = 2400


class Halide(Framed):
    def levels(self) -> list[int]:
        return depths(self.case, [PASS, EXPENSIVE, CHEAP])

    def schedules(self, steps: int, depth: int) -> list[Schedule]:
        shapes = [(1, 1, False), (2, 1, False), (1, 1, True)]
        if not is_heavy(self.case):
            shapes = [
                (1, min(FRAME // 2 // lanes(self.case), 2), False),
                (2, 1, False),
                (4, 1, False),
                (2, 1, True),
                (4, 1, True),
            ]
        return [Schedule(steps, depth, *shape) for shape in shapes]

    def counts_of_steps(self) -> list[int]:
        return [1]

    def variants(self) -> list[Variant]:
        schedules = [
            schedule
            for depth in self.levels()
            for steps in self.counts_of_steps()
            for schedule in self.schedules(steps, depth)
        ]
        return [self.tilings(it)[0] for it in schedules]

    def neighbours(self, variant: Variant) -> list[Variant]:
        return self.tilings(Schedule(**variant["schedule"]))

    def tile_side(self, schedule: Schedule, axis: int, count: int) -> int:
        unit = schedule.rows if axis else lanes(self.case) * schedule.vectors
        return math.ceil(self.size[axis] / (count * unit)) * unit

    def count_of_tiles(self, schedule: Schedule, axis: int, least: int) -> int:
        """The first count whose equal tiles end within the frame."""
        while least * self.tile_side(schedule, axis, least) > self.size[axis] + FRAME // 2:
            least += 1 if axis == 0 else -1
        return least

    def tilings(self, schedule: Schedule) -> list[Variant]:
        """The likeliest is first."""
        counts = []
        for vectors in [WIDEST // 2, WIDEST, WIDEST // 4, WIDEST // 8]:
            across = self.count_of_tiles(schedule, 0, math.ceil(self.size[0] / (vectors * lanes(self.case))))
            for tiles in [2 * THREADS, THREADS, 8 * THREADS, 1]:
                down = min(math.ceil(tiles / across), max(self.size[1] // 16, 1))
                counts.append((across, self.count_of_tiles(schedule, 1, down)))
        return [{"schedule": asdict(schedule), "tiles": list(it)} for it in dict.fromkeys(counts)]

    def compile(self, variant: Variant) -> None:
        pipeline(self.directory, self.case, Schedule(**variant["schedule"]))

    def load(self, variant: Variant) -> Runner:
        schedule, (across, down) = Schedule(**variant["schedule"]), variant["tiles"]
        plan, frames = Plan(self.case, schedule.depth, schedule.steps), self.frames
        width, height = self.tile_side(schedule, 0, across), self.tile_side(schedule, 1, down)
        pitch, rows, early = frames.arrays[0].shape[1], schedule.rows, warming(plan, schedule)
        origins = [it[FRAME:, FRAME:] for it in frames.arrays]
        tiles = [(0, across, width), (0, down, height * pitch)]
        read = [(-FRAME, width + 2 * FRAME, 1), (-FRAME, height + 2 * FRAME, pitch), *tiles]
        write = [(0, width, 1), (0, rows, pitch), (-early, early + height // rows, rows * pitch), *tiles]

        peaks = np.ones((down, across, width), np.float32)
        row, *others = [(0, width, 1), (0, across, width), (0, down, across * width)]
        flat = [(least, extent, 0) for least, extent, _ in write[1:3]]
        cycle = [
            [buffer(origins[now[name]], read) for name in self.case.grids]
            + [buffer(peaks, [row, *others])] * bool(plan.peak)
            + [buffer(origins[index], write) for index in written.values()]
            + [buffer(peaks, [row, *flat, *others])] * bool(plan.peak)
            for now, written in frames.cycle(plan)
        ]

        def start(grids: Grids) -> None:
            peaks[:] = grids.get(PEAK, 0)

        run = repeating(self.directory, pipeline(self.directory, self.case, schedule), cycle)
        return self.runner(plan, run, start)


class FusedHalide(Halide):
    def counts_of_steps(self) -> list[int]:
        if self.case.peak:
            raise Unsupported("each step needs a reduction of the last, so steps cannot be fused")
        if not set(self.case.compared) & set(self.case.grids):
            raise Unsupported("nothing is carried from step to step, so there are no steps to fuse")
        plan = Plan(self.case, CHEAP)
        most = min(FARTHEST // plan.margin, LONGEST // (2 * plan.operations))
        return [2, *(it for it in (4, 8, 16) if it <= most)][-3:]

    def levels(self) -> list[int]:
        """With so many stages, a cheap one is not worth its ring."""
        return depths(self.case, [PASS, EXPENSIVE])[-1:]

    def schedules(self, steps: int, depth: int) -> list[Schedule]:
        most = max(LONGEST // (steps * Plan(self.case, CHEAP).operations), 1)
        return [it for it in super().schedules(steps, depth) if it.rows * it.vectors <= most]
