"""JAX: `jit` of a pass in a Python loop, or of a `fori_loop` over the steps."""

import os
from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from numpy.typing import NDArray

from formulas.case import Case
from formulas.expression import PEAK, Results, Value

from .arrays import Arrays
from .domain import STEPS, Pass, Peer, Runner, passes, step, stepping

PAD_MODES = {"zero": "constant", "antisymmetric": "symmetric"}


class Padded(Arrays):
    """Offsets are slices of a padded array."""

    def load(self, name: str, dx: int, dy: int) -> Value:
        cells = self.state[name]
        for axis, offset in [(0, dx), (1, dy)]:
            if offset:
                rule, widths = self.case.grid(name).rules[axis], [(0, 0), (0, 0)]
                widths[1 - axis] = (max(-offset, 0), max(offset, 0))
                first, padded = max(offset, 0), jnp.pad(cells, widths, PAD_MODES.get(rule, rule))
                cells = jax.lax.slice_in_dim(padded, first, first + self.size[axis], axis=1 - axis)
        return cells


class Jax(Peer):
    def __init__(self, case: Case, size: tuple[int, int]) -> None:
        super().__init__(case, size)
        # The GPU is shared with the other peers.
        os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
        jax.config.update("jax_enable_x64", any(grid.dtype == "float64" for grid in case.grids.values()))

    def shapes(self, names: list[str]) -> Results:
        grids = {name: jax.ShapeDtypeStruct(self.size[::-1], self.case.grid(name).dtype) for name in names}
        return {**grids, PEAK: jax.ShapeDtypeStruct((1,), "float32")}

    def run_pass(self, style: type[Arrays], work: Pass, state: Results) -> Results:
        return style(self.case, self.size, jnp, state).run(work)

    def in_python(self, style: type[Arrays]) -> Runner:
        compiled = {
            work: jax.jit(partial(self.run_pass, style, work)).lower(self.shapes([*work.reads])).compile()
            for work in passes(self.case)
        }
        return stepping(
            self.case, lambda work, state: compiled[work]({it: state[it] for it in (*work.reads, PEAK)})
        )

    def in_fori_loop(self, style: type[Arrays]) -> Runner:
        def run_pass(work: Pass, state: Results) -> Results:
            results: Results = jax.lax.optimization_barrier(self.run_pass(style, work, state))
            return results

        # With one step in each iteration, XLA would copy every result back into the loop's own buffer.
        def two_steps(_: Value, state: Results) -> Results:
            return step(self.case, run_pass, step(self.case, run_pass, state))

        loop = jax.jit(lambda state: jax.lax.fori_loop(0, STEPS // 2, two_steps, state), donate_argnums=0)
        compiled: Runner = loop.lower(self.shapes([*self.case.grids])).compile()
        return compiled

    def variants(self) -> dict[str, Callable[[], Runner]]:
        ways = {"Python loop": self.in_python}
        # XLA would do a step that carries nothing only once.
        if set(self.case.compared) <= set(self.case.grids):
            ways["fori_loop"] = self.in_fori_loop
        styles = {"padded": Padded, "indexed": Arrays}
        return {
            f"{name}, {how}": partial(way, it) for name, it in styles.items() for how, way in ways.items()
        }

    def upload(self, cells: NDArray[Any], repeats: tuple[int, ...]) -> Value:
        return jnp.tile(jnp.array(cells), repeats)

    def download(self, array: Value) -> NDArray[Any]:
        return np.asarray(array)

    def wait(self, state: Results) -> None:
        jax.block_until_ready(state)


PEER = Jax
