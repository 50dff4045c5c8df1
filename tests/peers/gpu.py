"""Times `halogrid bench` beside CuPy, Triton, torch.compile and JAX, on a machine with a CUDA GPU.

Each peer gets the fastest of several variants, which must give the cells that `halogrid run` gives.
Peers compile at the same time, in processes of their own, and use the GPU one at a time.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from gpu_peers.domain import STEPS
from gpu_peers.worker import CASES, SMALL, lock_gpu

HERE = Path(__file__).resolve().parent
PEERS = ["cupy", "triton", "torch", "jax"]
# Offsets in the peers' kernels are 32-bit.
MAX_SIDE = 32768
# Each process holds a CUDA context, and some hold their arrays while they compile.
PEER_PROCESS_COUNT = 24


@dataclass
class Comparison:
    arguments: argparse.Namespace
    directory: Path
    start_time: float = field(default_factory=time.monotonic)
    # Cell-steps a second, by case and by library.
    rates: dict[tuple[str, str], float] = field(default_factory=dict)
    checked: set[tuple[str, str]] = field(default_factory=set)

    def log(self, case: str, library: str, text: str) -> None:
        sys.stdout.write(f"{time.monotonic() - self.start_time:4.0f} s  {case:14} {library:9} {text}\n")
        sys.stdout.flush()

    def run_json(self, *command: str | Path) -> dict[str, Any]:
        """The JSON that a command prints last, even if it then fails."""
        remaining_seconds = self.start_time + self.arguments.limit - time.monotonic()
        try:
            done = subprocess.run(
                command, capture_output=True, text=True, timeout=remaining_seconds, cwd=HERE
            )
        except subprocess.TimeoutExpired:
            raise TimeoutError("it was not done within --limit") from None
        if self.arguments.logs and done.stderr:
            with open(self.arguments.logs, "a") as logs:
                logs.write(f"$ {' '.join(map(str, command))}\n{done.stderr}\n")
        try:
            return dict(json.loads(done.stdout.splitlines()[-1]))
        except (IndexError, ValueError):
            raise RuntimeError(f"status {done.returncode}: {done.stderr.strip()[-300:]}") from None

    def write_small_grids(self, name: str) -> None:
        """A case's grids before and after `STEPS` steps on the CPU."""
        case, directory = CASES[name], self.directory / name
        directory.mkdir()
        source = case.program.read_text()
        (directory / "case.halo").write_text(source.replace("f32", "f64") if name.endswith("f64") else source)
        command = [self.arguments.binary, "run", directory / "case.halo", "--device=cpu:0", "--json"]
        command.append(f"--size={SMALL[0]}x{SMALL[1]}")
        if "img" in case.grids:
            np.save(directory / "img.npy", np.random.default_rng(1).integers(0, 256, SMALL[::-1], np.uint8))
            command.append(f"--in=img={directory / 'img.npy'}")
        for steps, grids in [(0, [*case.grids]), (STEPS, [*case.compared])]:
            self.run_json(
                *command, f"--steps={steps}", *(f"--out={it}={directory / it}.{steps}.npy" for it in grids)
            )

    def run_halogrid(self, case: str) -> None:
        arguments = self.arguments
        command = [arguments.binary, "bench", self.directory / case / "case.halo", "--json"]
        command.append(f"--size={arguments.size}x{arguments.size}")
        command += [f"--device={arguments.device}", "--rounds=3", *["--benchmark"] * arguments.benchmark]
        summary = self.run_json(*command)
        [row] = summary["results"]
        if row["result"] != "measured":
            raise RuntimeError(row["reason"])
        self.rates[case, "halogrid"] = row["median"]
        self.log(case, "halogrid", f"{row['median'] / 1e9:.4g}, on {summary['device']} ({summary['name']})")

    def run_peer(self, case: str, peer: str) -> None:
        worker = [sys.executable, "-B", "-m", "gpu_peers.worker", peer, case, str(self.directory)]
        best = self.run_json(*worker, "measure", str(self.arguments.size))
        self.log(case, peer, f"{best['rate'] / 1e9:.4g}, with {best['variant']}")
        try:
            self.run_json(*worker, "check", best["variant"])
            self.checked.add((case, peer))
        except TimeoutError:
            pass
        self.rates[case, peer] = best["rate"]

    def run_case(self, case: str, library: str) -> None:
        try:
            self.run_halogrid(case) if library == "halogrid" else self.run_peer(case, library)
        except (RuntimeError, TimeoutError) as error:
            self.log(case, library, f"failed: {error}")

    def run(self, cases: list[str], peers: list[str]) -> None:
        for case in cases:
            self.write_small_grids(case)
        gpu_lock = lock_gpu(self.directory)
        with ThreadPoolExecutor(PEER_PROCESS_COUNT) as pool:
            started = [pool.submit(self.run_case, case, peer) for case in cases for peer in peers]
            try:
                for case in cases:
                    self.run_case(case, "halogrid")
            finally:
                os.close(gpu_lock)
        for attempt in started:
            attempt.result()

    def print_table(self, cases: list[str], peers: list[str]) -> None:
        def cell(case: str, library: str) -> str:
            mark = "" if library == "halogrid" or (case, library) in self.checked else " (not checked)"
            return (
                f"{self.rates[case, library] / 1e9:.4g}{mark}" if (case, library) in self.rates else "failed"
            )

        print(f"\nG cell-steps a second at {self.arguments.size}²\n")
        print(
            f"| program | halogrid | {' | '.join(peers)} | ratio to the best |\n{'|---' * (len(peers) + 3)}|"
        )
        ratios = {}
        for case in cases:
            theirs = [self.rates[case, peer] for peer in peers if (case, peer) in self.rates]
            if theirs and (case, "halogrid") in self.rates:
                ratios[case] = self.rates[case, "halogrid"] / max(theirs)
            ratio = f"{ratios[case]:.2f}" if case in ratios else ""
            cells = " | ".join(cell(case, library) for library in ["halogrid", *peers])
            print(f"| {case} | {cells} | {ratio} |")
        if ratios:
            mean = statistics.geometric_mean(ratios.values())
            print(f"\nThe geometric mean of {len(ratios)} ratios is {mean:.2f}.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=lambda path: Path(path).resolve(), help="the halogrid command")
    parser.add_argument("cases", nargs="*", help=f"the default is all of them: {', '.join(CASES)}")
    parser.add_argument("--size", type=int, default=16384, help="the domain's side")
    parser.add_argument("--peers", default=",".join(PEERS), help="the default is %(default)s")
    parser.add_argument("--device", default="cuda", help="Halogrid's device")
    parser.add_argument("--benchmark", action="store_true", help="let Halogrid tune by timing")
    parser.add_argument("--limit", type=float, default=300, help="the seconds after which it stops waiting")
    parser.add_argument("--logs", type=Path, help="a file for all that the peers write to stderr")
    arguments = parser.parse_args()
    cases, peers = [*dict.fromkeys(arguments.cases or CASES)], arguments.peers.split(",")
    if unknown := (set(cases) - set(CASES)) | (set(peers) - set(PEERS)):
        parser.error(f"there is no case or peer {', '.join(sorted(unknown))}")
    if arguments.size % SMALL[0] or not 0 < arguments.size <= MAX_SIDE:
        parser.error(f"the size must be a multiple of {SMALL[0]}, up to {MAX_SIDE}")
    with tempfile.TemporaryDirectory() as directory:
        comparison = Comparison(arguments, Path(directory))
        comparison.run(cases, peers)
    comparison.print_table(cases, peers)
    sys.exit(len(comparison.rates) < len(cases) * (1 + len(peers)))


if __name__ == "__main__":
    main()
