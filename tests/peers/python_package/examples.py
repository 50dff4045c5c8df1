"""The examples, called from Python on NumPy arrays."""

import math
import statistics
import timeit
from functools import cached_property, partial

import numpy as np

import halogrid as hg
from cpu_peers.frames import Cells
from cpu_peers.worker import CHECKED_STEPS
from harness.halogrid import Run


class PythonRun(Run):
    """A case whose rounds are calls of `Program.run`. The command still gives the expected cells."""

    @cached_property
    def program(self) -> hg.Program:
        return hg.Program.load(self.case.program)

    def load_arrays(self) -> dict[str, Cells]:
        """Returns new arrays of the initial values."""
        return {name: np.load(self.grids(0) / f"{name}.npy") for name in self.case.grids}

    def check_results(self) -> None:
        """Raises unless Python gives the cells of the command, which the peers are compared with."""
        for inplace in (False, True):
            result = self.program.run(self.load_arrays(), steps=CHECKED_STEPS, device="cpu", inplace=inplace)
            for name in self.case.compared:
                expected = np.load(self.grids(CHECKED_STEPS) / f"{name}.npy")
                tolerance = 1e-5 * np.abs(expected).max()
                np.testing.assert_allclose(np.asarray(result[name]), expected, rtol=0, atol=tolerance)

    def measure_rates(self, steps: int, call_count: int, inplace: bool) -> list[float]:
        """Returns the cell-steps a second of `call_count` calls of `steps` each, after one to warm up."""
        call = partial(self.program.run, self.load_arrays(), steps=steps, device="cpu", inplace=inplace)
        _, *seconds = timeit.repeat(call, repeat=1 + call_count, number=1)
        return [math.prod(self.size) * steps / it for it in seconds]

    def measure_round(self, inplace: bool) -> float:
        """Returns the cell-steps a second of a round. A program with no state gets a call for each step."""
        has_state = any(name in self.case.grids for name in self.case.compared)
        steps, call_count = (self.steps, 1) if has_state else (1, self.steps)
        return statistics.harmonic_mean(self.measure_rates(steps, call_count, inplace))
