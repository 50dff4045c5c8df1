"""What was measured, and its file. Runs of one binary on one machine add up in it."""

import hashlib
import json
import os
import statistics
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from cpu_peers.peer import PROCESSOR, THREADS
from formulas.case import Size

VERSION = 1
OURS = "halogrid"


def size_name(size: Size) -> str:
    return f"{size[0]}²" if size[0] == size[1] else f"{size[0]}x{size[1]}"


@dataclass(frozen=True)
class Ratio:
    """Of two rates in the same round: its median and its range over the rounds."""

    median: float
    least: float
    most: float

    def __str__(self) -> str:
        return f"{self.median:.2f} ({self.least:.2f} to {self.most:.2f})"


@dataclass
class Row:
    """Contestants that took turns at the same work."""

    group: str
    case: str
    size: str
    # Each one's rounds, in cell-steps a second, or in the groups `command` and `api` in calls a second.
    rates: dict[str, list[float]] = field(default_factory=dict)
    # The reasons for those that have no rates.
    skipped: dict[str, str] = field(default_factory=dict)
    failed: dict[str, str] = field(default_factory=dict)
    # Such as the variant that each peer was given.
    details: dict[str, Any] = field(default_factory=dict)

    def median(self, who: str) -> float:
        return statistics.median(self.rates[who])

    def ratio(self, who: str, other: str) -> Ratio:
        ratios = [a / b for a, b in zip(self.rates[who], self.rates[other], strict=True)]
        return Ratio(statistics.median(ratios), min(ratios), max(ratios))

    def lead(self, peers: list[str]) -> Ratio | None:
        """Halogrid's ratio to whichever of these peers it leads least."""
        ratios = (self.ratio(OURS, it) for it in peers if it in self.rates)
        return min(ratios, key=lambda it: it.median, default=None)


def identity(binary: Path) -> str:
    """Of the command, and of any plugin that might replace its own provider for the processor."""
    named = os.environ.get("HALOGRID_PLUGIN_PATH", "").split(os.pathsep)
    folders = [binary.parent, binary.parent.parent / "lib" / "halogrid", *map(Path, filter(None, named))]
    files = [binary, *(it for folder in folders for it in folder.glob("libhalogrid_cpu.so"))]
    return hashlib.sha256(b"".join(it.read_bytes() for it in files)).hexdigest()


class Results:
    def __init__(self, path: Path, binary: Path | None) -> None:
        """Without a binary, it has whatever the file has."""
        self.path = path
        saved = json.loads(path.read_text()) if path.exists() or not binary else {}
        self.setting = saved.get("setting", {})
        if binary:
            self.setting = {"processor": PROCESSOR, "threads": THREADS, "halogrid_sha256": identity(binary)}
        is_same = (saved.get("version"), saved.get("setting", {})) == (VERSION, self.setting)
        self.rows = [Row(**it) for it in saved["rows"]] if is_same else []

    def group(self, *names: str) -> list[Row]:
        return [it for it in self.rows if it.group in names]

    def add(self, row: Row) -> None:
        keys = [(it.group, it.case, it.size) for it in [*self.rows, row]]
        place = keys.index(keys[-1])
        self.rows[place : place + 1] = [row]
        saved = {"version": VERSION, "setting": self.setting, "rows": [asdict(it) for it in self.rows]}
        partial = self.path.with_suffix(".partial")
        partial.write_text(json.dumps(saved, indent=1))
        partial.replace(self.path)
