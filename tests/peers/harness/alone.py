"""Halogrid against itself: neighbouring sizes, `--deterministic`, a vast domain, and the whole command."""

import math
import statistics
import subprocess
import time
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from formulas.examples import FOLDER

from .contest import take_turns
from .halogrid import Run
from .results import OURS, Row, size_name

CLIFF_SIDES = [256, 1024, 2048, 4096]
USUAL, VAST = (4096, 4096), (16384, 16384)
# Smooth shapes with a little noise, which compress about as a photograph does.
PHOTO = """
fn scramble(n) = (n ^ (n >> 15)) * 2246822519
output grey: u8
grey = 120 + 90 * sin(0.011 * x) * cos(0.017 * y) + f32(scramble(scramble(u32(y * nx + x))) >> 29)
"""


def cliff(ours: Run, rounds: int) -> Row:
    """The sides one less and one more than that of `ours`."""
    sizes = [(ours.size[0] + it,) * 2 for it in (-1, 0, 1)]
    steps = math.ceil(ours.steps / 2)
    runs = {size_name(it): partial(replace(ours, size=it).round, steps) for it in sizes}
    return Row("cliffs", ours.case.name, size_name(ours.size), take_turns(runs, rounds))


def deterministic(ours: Run, rounds: int) -> Row:
    exact = replace(ours, flags=("--deterministic",))
    runs = {OURS: partial(ours.round), "deterministic": partial(exact.round, ours.steps)}
    return Row("deterministic", ours.case.name, size_name(ours.size), take_turns(runs, rounds))


def vast(ours: Run, rounds: int) -> Row:
    """Both sizes do the same steps, so that both can fuse as many."""
    case, usual, large = ours.case, replace(ours, size=USUAL), replace(ours, size=VAST)
    steps = math.ceil(usual.steps / 2)
    runs = {size_name(it.size): partial(it.round, steps) for it in (usual, large)}
    row = Row("vast", case.name, size_name(VAST), take_turns(runs, min(rounds, 3)))
    copies = {name: 1 if name in case.images else 2 for name in case.grids} | dict.fromkeys(case.outputs, 1)
    cell_bytes = sum(count * np.dtype(case.grid(name).dtype).itemsize for name, count in copies.items())
    row.details = {
        "peak_bytes": large.run(max(steps, 3)),
        "allowed_bytes": cell_bytes * math.prod(VAST) + (64 << 20),
    }
    return row


def command(binary: Path, scratch: Path, rounds: int) -> Row:
    """From starting the process to its end, with no option but the files."""

    def seconds(program: Path, *options: str) -> float:
        began = time.perf_counter()
        done = subprocess.run([binary, "run", program, *options], capture_output=True, text=True, cwd=scratch)
        if done.returncode:
            raise RuntimeError(f"{program.name} failed: {done.stderr.strip()}")
        return time.perf_counter() - began

    (scratch / "photo.halo").write_text(PHOTO)
    seconds(scratch / "photo.halo", "--size=1920x1080", "--out=grey=photo.png")
    harris = partial(seconds, FOLDER / "harris.halo", "--in=img=photo.png", "--out=response=corners.npy")
    rates = take_turns({OURS: lambda: 1 / statistics.median(harris() for _ in range(3))}, rounds)
    return Row(
        "command", "harris", "1920x1080", rates, details={"png_bytes": (scratch / "photo.png").stat().st_size}
    )
