"""One peer on one case, in a process of its own. It compiles beside the others, and waits for a lock
on the GPU. Its last line of output is its result, as JSON."""

import fcntl
import importlib
import json
import math
import os
import statistics
import sys
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from formulas import cases
from formulas.case import everywhere
from formulas.expression import PEAK, Results

from .arrays import first_peak
from .domain import STEPS, Peer, Runner

CASES = cases.CASES | {"heat_f64": replace(cases.CASES["heat"], grids={"u": everywhere("edge", "float64")})}

# The columns and rows on which results are compared. Larger domains repeat its initial values.
SMALL = (512, 256)
ROUNDS = 3
ROUND_SECONDS = 0.05


def lock_gpu(directory: Path) -> int:
    """Waits until nobody else is using the GPU. The lock is released when the descriptor is closed."""
    descriptor = os.open(directory / "gpu.lock", os.O_CREAT | os.O_RDWR)
    fcntl.flock(descriptor, fcntl.LOCK_EX)
    return descriptor


def upload_initial_state(peer: Peer, directory: Path) -> Results:
    case, repeats = peer.case, (peer.size[1] // SMALL[1], peer.size[0] // SMALL[0])
    grids = {name: np.load(directory / f"{name}.0.npy") for name in case.grids}
    peak = first_peak(case, SMALL, grids)
    return {PEAK: peer.upload(peak, (1,)), **{name: peer.upload(it, repeats) for name, it in grids.items()}}


def run_variants(work: dict[str, Callable[[], Any]]) -> dict[str, Any]:
    """The results of the variants that do not fail, of which there must be one."""
    results, errors = {}, []
    for name, variant in work.items():
        try:
            results[name] = variant()
        except Exception as error:
            print(f"{name}: {error!r}", file=sys.stderr)
            errors.append(error)
    if not results:
        raise errors[0]
    return results


def measure(peer: Peer, directory: Path) -> dict[str, Any]:
    """The cell-steps a second of the fastest variant."""
    runners = run_variants(peer.variants())
    # The lock is held until this process exits and frees its memory.
    lock_gpu(directory.parent)

    def seconds(run: Runner, calls: int, rounds: int) -> float:
        state, times = run(upload_initial_state(peer, directory)), []
        for _ in range(rounds):
            peer.wait(state)
            start_time = time.perf_counter()
            for _ in range(calls):
                state = run(state)
            peer.wait(state)
            times.append((time.perf_counter() - start_time) / calls)
        return statistics.median(times)

    def trial(run: Runner) -> Callable[[], float]:
        return lambda: seconds(run, 1, 1)

    trials = run_variants({name: trial(run) for name, run in runners.items()})
    best = min(trials, key=trials.__getitem__)
    median = seconds(runners[best], math.ceil(ROUND_SECONDS / trials[best]), ROUNDS)
    return {"variant": best, "rate": math.prod(peer.size) * STEPS / median}


def check(peer: Peer, directory: Path, variant: str) -> dict[str, Any]:
    """Exits with a message unless a variant gives the cells that Halogrid gives."""
    run = peer.variants()[variant]()
    gpu_lock = lock_gpu(directory.parent)
    state = run(upload_initial_state(peer, directory))
    results = {name: peer.download(state[name]) for name in peer.case.compared}
    os.close(gpu_lock)
    for name, theirs in results.items():
        ours = np.load(directory / f"{name}.{STEPS}.npy")
        difference = np.abs(theirs.astype(float) - ours).max()
        allowed = (1e-12 if ours.dtype == "float64" else 1e-4) * np.abs(ours).max()
        if theirs.dtype != ours.dtype or not difference <= allowed:
            sys.exit(f"`{name}` differs from Halogrid's by {difference}, and is {theirs.dtype}")
    return {}


def main(library: str, case: str, directory: str, task: str, argument: str) -> None:
    # Whoever has the GPU should not wait for those who are compiling.
    os.nice(5)
    os.environ["TORCHINDUCTOR_COMPILE_THREADS"] = "1"
    make = importlib.import_module(f".with_{library}", __package__).PEER
    if task == "measure":
        result = measure(make(CASES[case], (int(argument),) * 2), Path(directory, case))
    else:
        result = check(make(CASES[case], SMALL), Path(directory, case), argument)
    print(json.dumps(result), flush=True)
    # Interpreter shutdown would take longer than the timing did.
    os._exit(0)


if __name__ == "__main__":
    main(*sys.argv[1:])
