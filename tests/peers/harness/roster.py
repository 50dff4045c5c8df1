"""The peers: installing them, and their processes."""

import multiprocessing
import os
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from dataclasses import dataclass
from functools import cache
from importlib.metadata import distributions
from pathlib import Path
from shutil import which
from typing import Any
from unittest.mock import patch

from cpu_peers.peer import Unsupported
from cpu_peers.worker import SETTINGS, flush_subnormals, serve
from formulas.case import Case, Size

HERE = Path(__file__).resolve().parents[1]
FUSED = "halide_fused"


@dataclass(frozen=True)
class Entry:
    title: str
    # A module of `cpu_peers`, and its class.
    path: str
    package: str | None
    # A program that it compiles with.
    tool: str | None = None


PEERS = {
    FUSED: Entry("Halide, fused", "with_halide.FusedHalide", "halide", "cc"),
    "halide": Entry("Halide", "with_halide.Halide", "halide", "cc"),
    "ndarray": Entry("ndarray", "with_ndarray.Ndarray", None, "cargo"),
    "numba": Entry("Numba", "with_numba.Numba", "numba"),
    "devito": Entry("Devito", "with_devito.Devito", "devito", "gcc"),
    "taichi": Entry("Taichi", "with_taichi.Taichi", "taichi"),
    "quadrants": Entry("Quadrants", "with_quadrants.Quadrants", "quadrants"),
    "warp": Entry("Warp", "with_warp.Warp", "warp-lang"),
    "jax": Entry("JAX", "with_jax.Jax", "jax"),
    "opencv": Entry("OpenCV", "with_opencv.OpenCV", "opencv-python-headless"),
}
# To save time, these groups have only the peers that come near the top.
STRONGEST = {"small": [FUSED, "halide", "ndarray", "numba"], "odd": [FUSED, "halide"]}


def pinned(package: str) -> str:
    return next(it for it in (HERE / "constraints.txt").read_text().split() if it.startswith(f"{package}=="))


@cache
def obstacle(name: str) -> str | None:
    """Installs a peer if need be, and says why it cannot run here."""
    entry = PEERS[name]
    if entry.tool and not which(entry.tool):
        return f"it needs `{entry.tool}`"
    if not entry.package or pinned(entry.package) in (f"{it.name}=={it.version}" for it in distributions()):
        return None
    if sys.prefix == sys.base_prefix:
        return f"{pinned(entry.package)} is missing, and is installed only into a virtual environment"
    print(f"installing {pinned(entry.package)}", file=sys.stderr, flush=True)
    command = [
        sys.executable,
        "-m",
        "pip",
        "install",
        "--quiet",
        "--disable-pip-version-check",
        f"--constraint={HERE / 'constraints.txt'}",
        entry.package,
    ]
    done = subprocess.run(command, capture_output=True, text=True)
    return f"it cannot be installed: {done.stderr.strip().splitlines()[-1]}" if done.returncode else None


class Process:
    """A peer's `Worker`."""

    def __init__(self, name: str, cache: Path) -> None:
        self.name, self.directory = name, cache / name
        self.pool: ProcessPoolExecutor | None = None

    def open(self, case: Case, size: Size) -> None:
        if reason := obstacle(self.name):
            raise Unsupported(reason)
        self.directory.mkdir(parents=True, exist_ok=True)
        self.pool = self.pool or ProcessPoolExecutor(
            1, multiprocessing.get_context("spawn"), flush_subnormals
        )
        # The process starts with the first call, and Halogrid's must not get these settings.
        with patch.dict(os.environ, SETTINGS):
            self.call("open", PEERS[self.name].path, self.directory, case.name, size)

    def call(self, method: str, *arguments: object) -> Any:  # noqa: ANN401
        assert self.pool
        try:
            return self.pool.submit(serve, method, *arguments).result()
        except BrokenProcessPool:
            self.pool = None
            raise

    def close(self) -> None:
        """Frees its arrays."""
        if self.pool:
            self.call("close")

    def end(self) -> None:
        if self.pool:
            self.pool.shutdown()
