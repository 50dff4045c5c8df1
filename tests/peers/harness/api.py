"""The Rust interface: the lines that `api_bench` prints, and Halide beside its calls of one step."""

import json
import math
import subprocess
from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path

from formulas.case import Case, Size
from formulas.cases import CASES

from .contest import checked
from .halogrid import Run
from .results import OURS, Row, size_name
from .roster import Process

ONE_STEP = "run(1)"
# A time that is the difference of two can fall below this, by noise.
LEAST = 1e-9


def api_rows(
    program: Path,
    running: Callable[[Case, Size], AbstractContextManager[Run]],
    halide: list[Process],
    rounds: int,
) -> list[Row]:
    """A round is a whole run of `program`, and then Halide at each of its sizes."""
    rows: dict[tuple[str, str], Row] = {}
    for _ in range(min(rounds, 3)):
        for line in map(json.loads, subprocess.check_output([program], text=True).splitlines()):
            name = f"{line['name']}, {line['case']}" if "case" in line else line["name"]
            key = (name, size_name(line["size"]) if "size" in line else "")
            row, rates = rows.setdefault(key, Row("api", *key)), {OURS: 1 / max(line["seconds"], LEAST)}
            if "baseline" in line:
                rates[line["baseline"]] = 1 / line["baseline_seconds"]
            elif line["name"] == ONE_STEP:
                with running(CASES[line["case"]], tuple(line["size"])) as ours:
                    theirs = checked(row, ours, halide)
                    rates |= {who: one_round() / math.prod(ours.size) for who, one_round in theirs.items()}
            for who, rate in rates.items():
                row.rates.setdefault(who, []).append(rate)
    return list(rows.values())
