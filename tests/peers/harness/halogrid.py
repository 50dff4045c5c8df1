"""Halogrid, through its command line and with its default flags."""

import json
import math
import os
import subprocess
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from formulas.case import Case, Size
from formulas.expression import PEAK
from gpu_peers.arrays import first_peak

ROUND_SECONDS = 0.15


@dataclass
class Run:
    """A case on one size of domain. Its files go in `scratch`."""

    binary: Path
    scratch: Path
    case: Case
    size: Size
    flags: tuple[str, ...] = ()

    def image(self, name: str) -> Path:
        path = self.scratch / f"{name}-{self.size[0]}x{self.size[1]}.npy"
        if not path.exists():
            shape = self.size[::-1]
            np.save(
                path, np.frombuffer(np.random.default_rng(1).bytes(math.prod(shape)), np.uint8).reshape(shape)
            )
        return path

    def command(self, verb: str, *options: str) -> tuple[dict[str, Any], int]:
        """The JSON that it prints, and its peak of resident bytes."""
        command = [str(self.binary), verb, str(self.case.program), "--json", "--device=cpu:0", *self.flags]
        command += [f"--size={self.size[0]}x{self.size[1]}", *options]
        with subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
        ) as process:
            assert process.stdout
            output = process.stdout.read()
            _, status, usage = os.wait4(process.pid, 0)
        if status:
            raise RuntimeError(f"`{' '.join(command)}` failed: {output.strip()}")
        return json.loads(output.splitlines()[-1]), usage.ru_maxrss * 1024

    def run(self, steps: int, *options: str) -> int:
        """Gives the peak of resident bytes."""
        images = (f"--in={name}={self.image(name)}" for name in self.case.images)
        return self.command("run", f"--steps={steps}", *images, *options)[1]

    def bench(self, length: str) -> dict[str, Any]:
        """One round after one to warm up. A cold `halogrid run` would time the system's page faults too."""
        [result] = self.command("bench", "--rounds=1", length)[0]["results"]
        if result["result"] != "measured":
            raise RuntimeError(f"{self.case.name} was not timed: {result['reason']}")
        return dict(result)

    def grids(self, steps: int) -> Path:
        """A folder of the first values, or of the results after some steps."""
        folder = self.scratch / f"after-{steps}"
        if not folder.exists():
            folder.mkdir()
            names = self.case.compared if steps else self.case.grids
            self.run(steps, *(f"--out={name}={folder / name}.npy" for name in names))
            if self.case.peak and not steps:
                grids = {name: np.load(folder / f"{name}.npy") for name in names}
                np.save(folder / f"{PEAK}.npy", first_peak(self.case, self.size, grids))
        return folder

    @cached_property
    def steps(self) -> int:
        """As many as fill a round. Many are a multiple of most numbers of fused steps."""
        rate = self.bench(f"--seconds={ROUND_SECONDS}")["median"]
        steps = math.ceil(rate * ROUND_SECONDS / math.prod(self.size))
        return int(steps if steps < 36 else round(steps / 48) * 48)

    def round(self, steps: int | None = None) -> float:
        """Cell-steps a second."""
        return float(self.bench(f"--steps={steps or self.steps}")["median"])
