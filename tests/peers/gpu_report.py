"""Verifies and times a dist archive on a bare machine with an NVIDIA GPU, in under ten minutes.

It runs the conformance suite on cuda, wgpu and opencl, runs a model on cuda, times small domains and
start-up, and ends with the table of gpu.py. It needs NumPy, onnx and the peers, and installs nothing.
"""

import argparse
import json
import os
import subprocess
import sys
import tarfile
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

HERE = Path(__file__).resolve().parent
EXAMPLES = HERE.parents[1] / "docs/examples"
PROVIDERS = ["cuda", "wgpu", "opencl"]
# The cases and side lengths that gpu.py does not time.
EXTRA_TIMINGS = [
    ("heat", 256),
    ("heat", 1024),
    ("heat", 4096),
    (str(EXAMPLES / "flood.halo"), 16384),
    ("poisson", 16384),
    ("warp", 16384),
]
COMMAND_TIMEOUT_SECONDS = 240
MODEL_TOLERANCE = 1e-4


@dataclass
class Installation:
    """An unpacked archive. Each section of the report raises `RuntimeError` if it fails."""

    directory: Path

    @property
    def binary(self) -> Path:
        return self.directory / "halogrid/bin/halogrid"

    def run_json(self, *arguments: str | Path, cache_directory: str | None = None) -> dict[str, Any]:
        """Runs a subcommand and parses its JSON, which `verify` also prints when a check fails."""
        environment = os.environ | ({"HALOGRID_CACHE_DIR": cache_directory} if cache_directory else {})
        command = [self.binary, *arguments, "--json"]
        try:
            result = subprocess.run(
                command, capture_output=True, text=True, timeout=COMMAND_TIMEOUT_SECONDS, env=environment
            )
        except subprocess.TimeoutExpired as error:
            raise RuntimeError(error) from None
        if not result.stdout:
            raise RuntimeError(f"`{arguments[0]}` exited with {result.returncode}: {result.stderr[-600:]}")
        return dict(json.loads(result.stdout))

    def verify_device(self, device: dict[str, Any]) -> int:
        """Prints the result of the conformance suite on `device`, and returns the number of failures."""
        started = time.monotonic()
        report = self.run_json("verify", "--device", device["id"])
        counts = ", ".join(f"{report[result]} {result}" for result in ("passed", "failed", "skipped"))
        lines = [f"{device['id']} ({device['name']}): {counts}, in {time.monotonic() - started:.0f} s"]
        others = (check for check in report["checks"] if check["result"] != "passed")
        lines += [f"  {check['result']} {check['name']}: {check['reason'][:300]}" for check in others]
        print("\n".join(lines), flush=True)
        return int(report["failed"])

    def verify_providers(self) -> None:
        listing = self.run_json("devices")
        gpus = {it["provider"]: it for it in reversed(listing["devices"]) if "NVIDIA" in it["name"]}
        with ThreadPoolExecutor() as pool:
            failure_count = sum(pool.map(self.verify_device, gpus.values()))
        if missing := [provider for provider in PROVIDERS if provider not in gpus]:
            raise RuntimeError(f"no NVIDIA device on {', '.join(missing)}: {listing['unavailable']}")
        if failure_count:
            raise RuntimeError(f"{failure_count} checks failed")

    def verify_model(self) -> None:
        """Compares a convolution (cuDNN), a ReLU and a matrix product (cuBLAS) with onnx's evaluator."""
        import onnx.parser
        import onnx.reference

        model = onnx.parser.parse_model("""
            <ir_version: 8, opset_import: ["" : 17]>
            net (float[2,3,34,34] image, float[8,3,3,3] filters, float[32,10] weights)
                => (float[2,8,32,10] scores) {
                features = Conv(image, filters)
                activations = Relu(features)
                scores = MatMul(activations, weights)
            }""")
        model_path, scores_path = self.directory / "model.onnx", self.directory / "scores.npy"
        onnx.save(model, model_path)
        shapes = {"image": (2, 3, 34, 34), "filters": (8, 3, 3, 3), "weights": (32, 10)}
        generator = np.random.default_rng(1)
        inputs = {name: generator.standard_normal(shape, np.float32) for name, shape in shapes.items()}
        flags = ["--device=cuda", f"--out=scores={scores_path}", "--option=session.disable_cpu_ep_fallback=1"]
        for name, values in inputs.items():
            np.save(self.directory / f"{name}.npy", values)
            flags.append(f"--in={name}={self.directory / name}.npy")
        report = self.run_json("infer", model_path, *flags)
        [expected] = onnx.reference.ReferenceEvaluator(model).run(None, inputs)
        error = np.abs(np.load(scores_path) - expected).max() / np.abs(expected).max()
        print(f"{report['device']}, {report['execution_provider']}: relative error {error:.1e}")
        if not error <= MODEL_TOLERANCE:
            raise RuntimeError(f"the relative error exceeds {MODEL_TOLERANCE}")

    def time_extra_cases(self) -> None:
        print("| program | side | G cell-steps a second |\n|---|---|---|")
        for case, side in EXTRA_TIMINGS:
            report = self.run_json("bench", case, f"--size={side}x{side}", "--device=cuda", "--rounds=3")
            [row] = report["results"]
            if row["result"] != "measured":
                raise RuntimeError(f"{case}: {row['reason']}")
            print(f"| {Path(case).stem} | {side} | {row['median'] / 1e9:.4g} |")

    def time_compilation(self) -> None:
        print("| program | compile seconds at 4096², with an empty cache |\n|---|---|")
        for program in [EXAMPLES / "heat.halo", *sorted((HERE / "large_programs").glob("*.halo"))]:
            with tempfile.TemporaryDirectory() as cache_directory:
                flags = ["--size=4096x4096", "--steps=24", "--device=cuda"]
                report = self.run_json("run", program, *flags, cache_directory=cache_directory)
            print(f"| {program.stem} | {report['compile_seconds']:.2f} |")

    def compare_with_peers(self, arguments: list[str]) -> None:
        if subprocess.run([sys.executable, "-B", HERE / "gpu.py", self.binary, *arguments]).returncode:
            raise RuntimeError("gpu.py could not time every case")


def main() -> None:
    names = ["verify", "model", "sizes", "compile", "peers"]
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other flags go to gpu.py.")
    parser.add_argument("archive", type=Path, help="the output of `cargo xtask dist`")
    parser.add_argument("--sections", nargs="+", choices=names, default=names, help="the default is all")
    arguments, peer_arguments = parser.parse_known_args()
    failed_sections = []
    with tempfile.TemporaryDirectory() as directory, tarfile.open(arguments.archive) as archive:
        archive.extractall(directory, filter="data")
        installation = Installation(Path(directory))
        sections: dict[str, Callable[[], None]] = {
            "verify": installation.verify_providers,
            "model": installation.verify_model,
            "sizes": installation.time_extra_cases,
            "compile": installation.time_compilation,
            "peers": partial(installation.compare_with_peers, peer_arguments),
        }
        for name in arguments.sections:
            print(f"\n## {name}\n", flush=True)
            try:
                sections[name]()
            except RuntimeError as error:
                print(f"failed: {error}")
                failed_sections.append(name)
    sys.exit(f"These sections failed: {', '.join(failed_sections)}" if failed_sections else 0)


if __name__ == "__main__":
    main()
