"""One peer, in a process of its own, so that no other's threads, memory or failures touch it."""

import ctypes
import gc
import importlib
import math
import platform
from pathlib import Path

import numpy as np

from formulas.case import Case, Size
from formulas.cases import CASES
from formulas.expression import PASS

from .peer import THREADS, Grids, Peer, Runner, Variant
from .plan import Plan
from .search import chosen

SETTINGS = {
    # Freed memory is used again without page faults, and is in huge pages, as Halogrid's is.
    "GLIBC_TUNABLES": "glibc.malloc.hugetlb=1:glibc.malloc.mmap_max=0:glibc.malloc.trim_threshold=4000000000",
    "TI_SKIP_VERSION_CHECK": "ON",
    "ENABLE_TAICHI_HEADER_PRINT": "False",
    "ENABLE_QUADRANTS_HEADER_PRINT": "False",
    "JAX_PLATFORMS": "cpu",
    "OPENBLAS_NUM_THREADS": "1",
    **dict.fromkeys(["HL_NUM_THREADS", "RAYON_NUM_THREADS", "NUMBA_NUM_THREADS"], str(THREADS)),
}
# The word of glibc's `fenv_t`, and its bits, that flush subnormal numbers to zero.
FLUSHING = {"x86_64": (7, 0x8040), "aarch64": (0, 1 << 24)}
# Enough for every array to have been both read and written.
CHECKED_STEPS = 4


def flush_subnormals() -> None:
    """As Halogrid does. Threads that start later inherit it."""
    # NumPy works these out on first use, and would warn that subnormals are missing.
    _ = [np.finfo(it).smallest_subnormal for it in (np.float32, np.float64)]
    library, environment = ctypes.CDLL("libm.so.6"), (ctypes.c_uint32 * 16)()
    word, bits = FLUSHING[platform.machine()]
    library.fegetenv(environment)
    environment[word] |= bits
    library.fesetenv(environment)


def mapped(directory: Path) -> Grids:
    return {it.stem: np.load(it, mmap_mode="r") for it in directory.glob("*.npy")}


class Worker:
    """The harness calls its methods, in order, for each case and size."""

    case: Case
    peer: Peer
    runner: Runner
    first_values: Grids

    def open(self, path: str, directory: Path, case: str, size: Size) -> None:
        self.close()
        module, name = path.split(".")
        self.case = CASES[case]
        self.peer = getattr(importlib.import_module(f".{module}", __package__), name)(
            self.case, size, directory
        )

    def compile(self) -> None:
        for variant in self.peer.variants():
            self.peer.compile(variant)

    def choose(self, first_values: Path) -> tuple[Variant, int]:
        """The fastest variant, and the steps after which it is checked."""
        self.first_values = mapped(first_values)
        variant = chosen(self.peer, self.first_values)
        self.runner = self.peer.load(variant)
        self.calls = max(math.ceil(CHECKED_STEPS / self.runner.steps), 2)
        return variant, self.calls * self.runner.steps

    def check(self, expected: Path) -> None:
        """Compares all the cells that no side can have reached. It also warms the peer up."""
        self.runner.start(self.first_values)
        self.call_seconds = self.runner.seconds(self.calls) / self.calls
        margin = Plan(self.case, PASS).margin * self.calls * self.runner.steps
        inside, results = (slice(margin, -margin or None),) * 2, self.runner.results(self.calls)
        for name in self.case.compared:
            ours, theirs = mapped(expected)[name][inside], results[name][inside]
            share = {"float32": 2e-4, "float64": 1e-10}.get(ours.dtype.name, 0)
            difference = (np.maximum(ours, theirs) - np.minimum(ours, theirs)).max()
            if theirs.dtype != ours.dtype or not difference <= share * np.abs(ours).max():
                raise ValueError(f"`{name}` differs from Halogrid's by {difference}, and is {theirs.dtype}")

    def rate(self, seconds: float) -> float:
        """Cell-steps a second, in a round of about that length from the first values."""
        self.runner.start(self.first_values)
        # The threads wake, and the caches fill, before the clock starts.
        if (calls := math.ceil(seconds / self.call_seconds)) > 50:
            self.call_seconds = self.runner.seconds(calls // 10) / (calls // 10)
            calls = math.ceil(seconds / self.call_seconds)
        self.call_seconds = self.runner.seconds(calls) / calls
        return math.prod(self.peer.size) * self.runner.steps / self.call_seconds

    def close(self) -> None:
        vars(self).clear()
        gc.collect()


WORKER = Worker()


def serve(method: str, *arguments: object) -> object:
    return getattr(WORKER, method)(*arguments)
