"""What every peer on the processor has in common."""

import ast
import hashlib
import importlib.util
import os
import platform
import sys
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from types import ModuleType
from typing import Any

from formulas.case import Case, Size

from .frames import Cells, Frames
from .plan import Plan


def processor() -> str:
    """Its name, and the numbers that tell apart the processors that a virtual machine gives one name."""
    lines = (line.partition(":") for line in Path("/proc/cpuinfo").read_text().splitlines())
    facts = {key.strip(): value.strip() for key, _, value in lines}
    details = [
        f"{it} {facts[it]}" for it in ("cpu family", "model", "CPU implementer", "CPU part") if it in facts
    ]
    return ", ".join([facts.get("model name", platform.machine()), *details])


THREADS = int(os.environ.get("HALOGRID_THREADS") or len(os.sched_getaffinity(0)))
PROCESSOR = processor()

# A way of running a case, as settings that JSON can hold.
Variant = dict[str, Any]
Grids = Mapping[str, Cells]


class Unsupported(Exception):
    """The peer cannot express the case."""


@dataclass(frozen=True)
class Runner:
    """A variant, ready to run."""

    # Sets the first values of the grids, and of the peak.
    start: Callable[[Grids], None]
    # Makes some calls, and waits for them.
    run: Callable[[int], object]
    # The compared grids, given the calls of the one run since the start.
    results: Callable[[int], Grids]
    # The steps of a call.
    steps: int = 1

    def seconds(self, calls: int) -> float:
        began = time.perf_counter()
        self.run(calls)
        return time.perf_counter() - began


def digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


def code_of(module: str) -> str:
    """A Python file without its layout and comments, for the key of what it generates."""
    return ast.dump(ast.parse(Path(module).read_text()))


class Peer(ABC):
    """A library, with one case on one size of domain. It keeps what it compiles in `directory`."""

    # Whether starting one variant gives them all their first values.
    SHARES_ARRAYS = False

    def __init__(self, case: Case, size: Size, directory: Path) -> None:
        self.case, self.size, self.directory = case, size, directory

    @abstractmethod
    def variants(self) -> list[Variant]:
        """Those that a search starts from."""

    def neighbours(self, variant: Variant) -> list[Variant]:
        """What else is worth trying if this variant is among the fastest. They need no more compiling."""
        return []

    def compile(self, variant: Variant) -> None:
        """Fills the cache on disk."""
        self.load(variant)

    @abstractmethod
    def load(self, variant: Variant) -> Runner: ...

    def module(self, source: str) -> ModuleType:
        """Generated Python, from a file, since compilers read the source and keep their caches by it."""
        path = self.directory / f"{self.case.name}_{digest(source)}.py"
        if path.stem not in sys.modules:
            if not path.exists():
                path.write_text(source)
            specification = importlib.util.spec_from_file_location(path.stem, path)
            assert specification and specification.loader
            sys.modules[path.stem] = importlib.util.module_from_spec(specification)
            specification.loader.exec_module(sys.modules[path.stem])
        return sys.modules[path.stem]


class Framed(Peer):
    """A peer that works on `Frames`, which all its variants share."""

    SHARES_ARRAYS = True

    @cached_property
    def frames(self) -> Frames:
        return Frames(self.case, self.size)

    def runner(self, plan: Plan, run: Callable[[int], object], *starts: Callable[[Grids], None]) -> Runner:
        frames = self.frames

        def start(grids: Grids) -> None:
            for each in (frames.start, *starts):
                each(grids)

        return Runner(start, run, lambda calls: frames.results(plan, calls), plan.steps)
