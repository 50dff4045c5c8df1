"""Halide's pipelines as shared libraries: compiling them once, and calling them from a native loop."""

import ctypes
import subprocess
from collections.abc import Callable
from functools import cache
from importlib.metadata import version
from pathlib import Path

import halide as hl

from formulas.case import Case

from . import halide_pipeline
from .frames import FRAME, Cells
from .halide_pipeline import TARGET, Pipeline, Schedule
from .peer import code_of, digest
from .plan import Plan

DRIVER = Path(__file__).with_name("halide_driver.c")
GENERATOR = digest(code_of(halide_pipeline.__file__), version("halide"), str(TARGET), FRAME)

# A minimum, an extent and a stride.
Axis = tuple[int, int, int]
Dimension = ctypes.c_int32 * 4


class Buffer(ctypes.Structure):
    """`halide_buffer_t`."""

    _fields_ = [
        ("device", ctypes.c_uint64),
        ("device_interface", ctypes.c_void_p),
        ("host", ctypes.c_void_p),
        ("flags", ctypes.c_uint64),
        ("code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
        ("lanes", ctypes.c_uint16),
        ("dimensions", ctypes.c_int32),
        ("dim", ctypes.POINTER(Dimension)),
        ("padding", ctypes.c_void_p),
    ]


def buffer(origin: Cells, axes: list[Axis]) -> Buffer:
    """Position zero is the first cell of `origin`, which must outlive the buffer."""
    host = origin.ctypes.data + origin.itemsize * sum(least * stride for least, _, stride in axes)
    code, dimensions = (
        "iuf".index(origin.dtype.kind),
        (Dimension * len(axes))(*(Dimension(*it) for it in axes)),
    )
    return Buffer(0, None, host, 0, code, 8 * origin.itemsize, 1, len(axes), dimensions)


def built(library: Path, write_object: Callable[[Path], None], *sources: Path) -> Path:
    if not library.exists():
        code, partial = library.with_suffix(".o"), library.with_suffix(".partial")
        write_object(code)
        subprocess.run(
            ["cc", "-O2", "-shared", "-fPIC", "-pthread", "-o", partial, code, *sources], check=True
        )
        partial.rename(library)
        code.unlink()
    return library


@cache
def driver(directory: Path) -> ctypes.CDLL:
    """It holds Halide's runtime, so that all pipelines share one pool of threads."""

    def runtime(path: Path) -> None:
        hl.compile_standalone_runtime(str(path), TARGET)

    library = built(directory / f"driver-{digest(DRIVER.read_text(), str(TARGET))}.so", runtime, DRIVER)
    return ctypes.CDLL(str(library), ctypes.RTLD_GLOBAL)


def pipeline(directory: Path, case: Case, schedule: Schedule) -> ctypes.CDLL:
    driver(directory)
    name = f"{case.name}-{digest(Plan(case, schedule.depth).digest(), schedule, GENERATOR)}.so"
    return ctypes.CDLL(str(built(directory / name, lambda path: Pipeline(case, schedule).compile(path))))


def repeating(directory: Path, library: ctypes.CDLL, cycle: list[list[Buffer]]) -> Callable[[int], None]:
    """Makes a number of calls, with each list of arguments in turn."""
    lists = [(ctypes.POINTER(Buffer) * len(it))(*map(ctypes.pointer, it)) for it in cycle]

    def run(calls: int) -> None:
        arguments = (ctypes.c_void_p * len(lists))(*map(ctypes.addressof, lists))
        if error := driver(directory).repeat(library.sweep_argv, arguments, len(lists), calls):
            raise RuntimeError(f"Halide gave error {error}")

    return run
