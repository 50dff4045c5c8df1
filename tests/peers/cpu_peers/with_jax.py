"""JAX: `jit` of a step, on slices of framed arrays. A `fori_loop` is slower on the processor."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np

from formulas.expression import CHEAP, EXPENSIVE, Evaluator, Results, Stage, Value

from .peer import Grids, Peer, Runner, Variant
from .plan import Plan, Reach, depths

# Numbers in formulas take the type of the arrays that they meet, so this widens nothing.
jax.config.update("jax_enable_x64", True)
jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)


class Slices(Evaluator):
    """Values over the domain and `reach` beyond it. `stages` has those that are computed already."""

    def __init__(self, plan: Plan, grids: Results, stages: dict[Stage | None, Value], reach: Reach) -> None:
        super().__init__(plan.depth)
        self.plan, self.grids, self.stages, self.reach = plan, grids, stages, reach

    def part(self, array: Value, has: Reach, dx: int, dy: int) -> Value:
        (rows, columns), wanted = array.shape, self.reach
        return array[
            has.above - wanted.above + dy : rows - has.below + wanted.below + dy,
            has.left - wanted.left + dx : columns - has.right + wanted.right + dx,
        ]

    def read(self, name: str, dx: int, dy: int) -> Value:
        return self.part(self.grids[name], Reach(*[self.plan.margin] * 4), dx, dy)

    def kept(self, stage: Stage, index: int, dx: int, dy: int) -> Value:
        return self.part(self.stages[stage][index], self.plan.reach[stage], dx, dy)

    def peak(self) -> Value:
        return self.stages[None]

    def call(self, function: str, *arguments: Value) -> Value:
        return getattr(jnp, function)(*arguments)


def step(plan: Plan, pad_apart: bool, grids: Results) -> Results:
    """The grids that change. A new frame repeats the corner of the old one."""
    stages: dict[Stage | None, Value] = {}
    if plan.peak:
        stages[None] = Slices(plan, grids, stages, Reach()).value(plan.peak, 0, 0).max()
    for stage in plan.stages:
        slices = Slices(plan, grids, stages, plan.reach[stage])
        values = [slices.value(it, 0, 0) for it in stage.values]
        stages[stage] = (
            jax.lax.optimization_barrier(values) if pad_apart or stage is not plan.last else values
        )
    return {
        name: jax.lax.pad(it, grids[name][0, 0], [(plan.margin, plan.margin, 0)] * 2) if name in grids else it
        for name, it in zip(plan.results, stages[plan.last], strict=True)
    }


class Jax(Peer):
    def variants(self) -> list[Variant]:
        return [
            {"depth": it, "pad_apart": apart}
            for it in depths(self.case, [EXPENSIVE, CHEAP])
            for apart in (False, True)
        ]

    def load(self, variant: Variant) -> Runner:
        jax.config.update("jax_compilation_cache_dir", str(self.directory))
        case, plan = self.case, Plan(self.case, variant["depth"])
        margin, state = plan.margin, dict[str, Value]()
        shape = (self.size[1] + 2 * margin, self.size[0] + 2 * margin)
        shapes = {name: jax.ShapeDtypeStruct(shape, it.dtype) for name, it in case.grids.items()}
        compiled = jax.jit(partial(step, plan, variant["pad_apart"])).lower(shapes).compile()

        def start(grids: Grids) -> None:
            state.update({name: jnp.array(np.pad(grids[name], margin, "edge")) for name in case.grids})
            jax.block_until_ready(state)

        def run(calls: int) -> None:
            for _ in range(calls):
                renamed = {new: state[old] for new, old in case.renames.items()}
                state.update(compiled({name: state[name] for name in case.grids}), **renamed)
            jax.block_until_ready(state)

        def results(calls: int) -> Grids:
            inside = (slice(margin, -margin or None),) * 2
            return {it: np.asarray(state[it])[inside if it in case.grids else ...] for it in case.compared}

        return Runner(start, run, results)
