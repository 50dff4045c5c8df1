"""Measurements that need a new interpreter, in which only NumPy is imported."""

import json
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

HEAT_PATH = Path(__file__).resolve().parents[3] / "docs" / "examples" / "heat.halo"


def read_memory_bytes(field: str) -> int:
    """Returns `field` of this process's status, such as VmRSS."""
    status = Path("/proc/self/status").read_text()
    return int(status.partition(f"{field}:")[2].split()[0]) * 1024


def measure_startup() -> list[float]:
    """Returns the seconds of importing the package, and then of a first result on the default device."""
    start_time = time.perf_counter()
    import halogrid as hg

    import_time = time.perf_counter()
    np.asarray(hg.Program.load(HEAT_PATH).run({"u": np.ones((16, 16), np.float32)}, steps=1)["u"])
    return [import_time - start_time, time.perf_counter() - import_time]


def measure_inplace_memory(side: int, steps: int) -> list[float]:
    """Returns the bytes that `steps` in place on `side`² cells add to the peak of resident memory."""
    import halogrid as hg

    program = hg.Program.load(HEAT_PATH)
    program.run({"u": np.ones((16, 16), np.float32)}, steps=steps, device="cpu", inplace=True)
    cells = np.ones((side, side), np.float32)
    resident_bytes = read_memory_bytes("VmRSS")
    program.run({"u": cells}, steps=steps, device="cpu", inplace=True)
    return [read_memory_bytes("VmHWM") - resident_bytes]


def measure_growth(call_count: int) -> list[float]:
    """Returns the resident bytes that `call_count` calls of each kind add, after a tenth as many."""
    import halogrid as hg

    program = hg.Program.load(HEAT_PATH)

    def run_calls(count: int) -> int:
        for inplace in (False, True):
            for _ in range(count):
                arguments = {"u": np.ones((16, 16), np.float32)}
                np.asarray(program.run(arguments, steps=1, device="cpu", inplace=inplace)["u"])
        return read_memory_bytes("VmRSS")

    resident_bytes = run_calls(call_count // 10)
    return [run_calls(call_count) - resident_bytes]


def run_in_new_process(function_name: str, *arguments: int) -> list[float]:
    """Returns the result of this module's function `function_name` for `arguments`, in a new interpreter."""
    command = [sys.executable, __file__, function_name, *map(str, arguments)]
    return list(json.loads(subprocess.check_output(command)))


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]](*map(int, sys.argv[2:]))))
