"""Times the installed Python package on the CPU, and says which targets it meets."""

import argparse
import os
import statistics
import sys
import tempfile
import timeit
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np

import halogrid as hg
from cpu_peers.peer import PROCESSOR, THREADS
from formulas.cases import CASES
from formulas.examples import EXAMPLES
from harness.contest import checked, compile_peers, take_turns
from harness.results import OURS, Row, size_name
from harness.roster import HERE, PEERS, Process
from harness.tables import absences, speed, table
from harness.targets import Target
from python_package.examples import PythonRun
from python_package.fresh_process import HEAT_PATH, run_in_new_process

PEER_NAMES = ["numba", "jax", "warp", "quadrants"]
COPYING, RUST = "copying", "rust"
COMMAND = Path(hg.__file__).with_name("bin") / "halogrid"


def measure_calls(arguments: argparse.Namespace) -> Iterator[Target]:
    """Times one step of heat on a NumPy array of 16²."""
    names = {"program": hg.Program.load(HEAT_PATH), "u": np.ones((16, 16), np.float32)}
    for inplace in (True, False):
        timer = timeit.Timer(f"program.run({{'u': u}}, steps=1, device='cpu', {inplace=})", globals=names)
        seconds = statistics.median(timer.repeat(2 * arguments.rounds + 1, 10_000)) / 10_000
        yield Target(f"a call on 16², `{inplace=}`", {"": seconds * 1e6}, 5, False, "{:.2f} µs")


def measure_inplace(arguments: argparse.Namespace) -> Iterator[Target]:
    """Times heat in place on a NumPy array, beside `halogrid bench` on the device's own array."""
    side = arguments.size or 4096
    with tempfile.TemporaryDirectory() as directory:
        run = PythonRun(COMMAND, Path(directory), CASES["heat"], (side, side))

        def measure_rust(steps: int, call_count: int) -> float:
            summary, _ = run.command("bench", f"--steps={steps}", f"--rounds={call_count}")
            return float(summary["results"][0]["median"])

        def measure_python(steps: int, call_count: int) -> float:
            return statistics.median(run.measure_rates(steps, call_count, inplace=True))

        for steps, call_count in [(1, 31), (100, 3)]:
            measures = {OURS: measure_python, RUST: measure_rust}
            rounds = {name: partial(measure, steps, call_count) for name, measure in measures.items()}
            ratio = Row("inplace", "heat", "", take_turns(rounds, 2 * arguments.rounds - 1)).ratio(RUST, OURS)
            work = f"`inplace=True, {steps=}` on {side}²"
            yield Target(f"{work}: time against Rust's", {"": ratio.median}, 1.05, False)
            print(work, ratio, file=sys.stderr)
            [added_bytes] = run_in_new_process("measure_inplace_memory", side, steps)
            share = added_bytes / (side * side * 4)
            yield Target(
                f"{work}: added peak memory, against the array's", {"": share}, 0.25, False, "{:.1%}"
            )


def measure_startup(arguments: argparse.Namespace) -> Iterator[Target]:
    """Times new interpreters. The first one finds the cache of the plugins' probes empty."""
    with tempfile.TemporaryDirectory() as directory, patch.dict(os.environ, HALOGRID_CACHE_DIR=directory):
        cold, *warm = (run_in_new_process("measure_startup") for _ in range(2 * arguments.rounds))
    import_seconds, result_seconds = map(statistics.median, zip(*warm, strict=True))
    for work, seconds, limit in [
        ("`import halogrid`, after NumPy", import_seconds, 50),
        ("then a first result on the best device", result_seconds, 100),
        ("the same with an empty cache", cold[1], 100),
    ]:
        yield Target(work, {"": seconds * 1e3}, limit, False, "{:.1f} ms")


def measure_growth(arguments: argparse.Namespace) -> Iterator[Target]:
    """Compares resident memory before and after many calls. The limit is under 1 byte for each."""
    [added_bytes] = run_in_new_process("measure_growth", 100_000)
    work = "growth over 100,000 calls with copies and 100,000 in place"
    yield Target(work, {"": added_bytes / 1024}, 128, False, "{:.0f} KiB")


def measure_round_trips(arguments: argparse.Namespace) -> Iterator[Target]:
    """Counts the copies that each direction of a round trip with PyTorch and JAX makes."""
    # The two libraries take seconds to import, and start threads.
    from python_package.round_trips import check_round_trips

    for work, is_shared in check_round_trips():
        yield Target(f"copies: {work}", {"": int(not is_shared)}, 0, False, "{}")


def run_contest(run: PythonRun, peers: list[Process], arguments: argparse.Namespace) -> Row:
    """Checks `run` and `peers`, and times them in alternation."""
    row = Row("python", run.case.name, size_name(run.size))
    if arguments.compile_only:
        compile_peers(row, run, peers)
    else:
        run.check_results()
        ours = {OURS: partial(run.measure_round, True), COPYING: partial(run.measure_round, False)}
        row.rates = take_turns(ours | checked(row, run, peers), arguments.rounds)
    for peer in peers:
        peer.close()
    print(row.case, *(f"{name} {speed(row, name)}" for name in row.rates), file=sys.stderr)
    return row


def measure_examples(arguments: argparse.Namespace) -> Iterator[Target]:
    """Times the examples beside the peers, and prints their table. Exits if a peer has no figure."""
    peers, rows = [Process(name, arguments.cache) for name in PEER_NAMES], []
    for case in EXAMPLES:
        size = (arguments.size, arguments.size) if arguments.size else case.size
        with tempfile.TemporaryDirectory() as directory:
            rows.append(run_contest(PythonRun(COMMAND, Path(directory), case, size), peers, arguments))
    for peer in peers:
        peer.end()
    header = ["program", "size", "Halogrid, in place", "Halogrid, copying"]
    header += [*(PEERS[name].title for name in PEER_NAMES), "ratio to the best peer, in place"]
    lines = (
        [
            row.case,
            row.size,
            *(speed(row, name) for name in [OURS, COPYING, *PEER_NAMES]),
            row.lead(PEER_NAMES),
        ]
        for row in rows
    )
    print(table("Examples, in million cell-steps a second", header, lines), end="\n\n")
    if report := absences(rows):
        sys.exit(report)
    for name in [] if arguments.compile_only else [OURS, COPYING]:
        leads = (min(row.ratio(name, peer).median for peer in PEER_NAMES) for row in rows)
        work = f"examples against the best peer, `inplace={name == OURS}`: geometric mean"
        yield Target(work, {"": statistics.geometric_mean(leads)}, 2, True)


GROUPS = {
    "calls": measure_calls,
    "inplace": measure_inplace,
    "startup": measure_startup,
    "growth": measure_growth,
    "examples": measure_examples,
    "round_trips": measure_round_trips,
}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="cargo xtask bench --python", description=__doc__)
    add = parser.add_argument
    add("groups", nargs="*", help=f"some of {', '.join(GROUPS)}")
    add("--size", type=int, help="the side of the large grids, instead of 4096 and 2048")
    add("--rounds", type=int, default=5, help="the default is %(default)s")
    add("--cache", type=Path, default=HERE.parents[1] / "target" / "bench", help="for the peers' variants")
    add("--compile-only", action="store_true", help="in `examples`, fill that cache and time nothing")
    arguments = parser.parse_args()
    arguments.cache = arguments.cache.resolve()
    if unknown := set(arguments.groups) - set(GROUPS):
        parser.error(f"there is no {', '.join(sorted(unknown))}; choose from {', '.join(GROUPS)}")
    if arguments.rounds < 1 or (arguments.size is not None and arguments.size < 160):
        parser.error("--rounds must be at least 1, and --size at least 160")
    return arguments


def main() -> None:
    arguments, targets = parse_arguments(), []
    print(f"On {THREADS} threads of: {PROCESSOR}.\n")
    for group in arguments.groups or GROUPS:
        for target in GROUPS[group](arguments):
            print(*target.cells(), sep="  ", file=sys.stderr)
            targets.append(target)
    print(table("Targets", ["work", "target", "measured", "outcome"], (it.cells() for it in targets)))


if __name__ == "__main__":
    main()
