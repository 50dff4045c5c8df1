"""Times Halogrid on the processor, in turns with its peers, and says which targets it meets."""

import argparse
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from formulas.case import Case, Size
from formulas.cases import CASES
from formulas.examples import EXAMPLES
from harness import alone
from harness.api import api_rows
from harness.chart import chart
from harness.contest import contest
from harness.halogrid import Run
from harness.results import Results, Row
from harness.roster import HERE, PEERS, STRONGEST, Process
from harness.tables import markdown, speed
from harness.targets import ODD_SIZES, named

CONTESTS = ["main", "held_out", "small", "odd"]
GROUPS = [*CONTESTS, "cliffs", "deterministic", "vast", "command", "api"]


class Bench:
    def __init__(self, arguments: argparse.Namespace) -> None:
        self.arguments = arguments
        self.processes = {name: Process(name, arguments.cache) for name in PEERS}

    @contextmanager
    def running(self, case: Case, size: Size) -> Iterator[Run]:
        with tempfile.TemporaryDirectory() as scratch:
            yield Run(self.arguments.halogrid, Path(scratch), case, size)

    def runs(self, group: str) -> Iterator[Run]:
        sizes = {
            "small": [(256, 256)],
            "odd": ODD_SIZES,
            "cliffs": [(it, it) for it in alone.CLIFF_SIDES],
            "chosen": self.arguments.size,
        }
        for case in CASES.values():
            is_usual = (case in EXAMPLES) != (group == "held_out")
            # A held-out program joins another group than `main` if it is named.
            is_named = case.name in self.arguments.cases and (is_usual or group not in ("main", "held_out"))
            if is_named or (is_usual and not self.arguments.cases):
                for size in sizes.get(group, [case.size]):
                    with self.running(case, size) as run:
                        yield run

    def peers(self, usual: list[str]) -> list[Process]:
        return [self.processes[it] for it in self.arguments.peers or usual]

    def rows(self, group: str) -> Iterator[Row]:
        arguments, rounds = self.arguments, self.arguments.rounds
        if group in [*CONTESTS, "chosen"]:
            peers = self.peers(STRONGEST.get(group, [*PEERS]))
            yield from (contest(group, it, peers, rounds, arguments.until) for it in self.runs(group))
        elif arguments.until != "timed":
            return
        elif group == "command":
            with tempfile.TemporaryDirectory() as scratch:
                yield alone.command(arguments.halogrid, Path(scratch), rounds)
        elif group == "api" and arguments.api_bench:
            yield from api_rows(arguments.api_bench, self.running, [self.processes["halide"]], rounds)
        elif group == "api":
            print("api: skipped, since there is no --api-bench", file=sys.stderr)
        else:
            measure = {"cliffs": alone.cliff, "deterministic": alone.deterministic, "vast": alone.vast}[group]
            yield from (measure(it, rounds) for it in self.runs(group))


def size(text: str) -> Size:
    columns, _, rows = text.partition("x")
    return int(columns), int(rows or columns)


def parsed() -> argparse.Namespace:
    def path(text: str) -> Path:
        return Path(text).resolve()

    def names(text: str) -> list[str]:
        return text.split(",")

    parser = argparse.ArgumentParser(prog="cargo xtask bench", description=__doc__)
    add = parser.add_argument
    add("cases", nargs="*", help=f"some of {', '.join(CASES)}")
    add(
        "--groups",
        type=names,
        help=f"some of {','.join(GROUPS)}; with cases named, the default is the first two",
    )
    add("--peers", type=names, help=f"some of {','.join(PEERS)}")
    add("--size", type=size, action="append", help="N or NXxNY, instead of the groups; it may be repeated")
    add("--rounds", type=int, default=5, help="the default is %(default)s")
    add("--until", choices=["compiled", "checked", "timed"], default="timed", help="stop when peers are so")
    add("--halogrid", type=path, help="the command to time, instead of a fresh release build")
    add("--api-bench", type=path, help="a build of tests/src/bin/api_bench.rs to go with it")
    add(
        "--cache",
        type=path,
        default=HERE.parents[1] / "target" / "bench",
        help="for compiled and chosen variants",
    )
    add("--results", type=path, help="the JSON file; the default is results.json in the cache")
    add("--report", action="store_true", help="time nothing, and print what that file has")
    add("--chart", type=path, help="an SVG file to write, such as docs/speed.svg")
    arguments = parser.parse_args()
    arguments.groups = arguments.groups or (CONTESTS[:2] if arguments.cases else GROUPS)
    arguments.results = arguments.results or arguments.cache / "results.json"
    for given, known in [
        (arguments.cases, [*CASES]),
        (arguments.groups, GROUPS),
        (arguments.peers, [*PEERS]),
    ]:
        if unknown := set(given or []) - set(known):
            parser.error(f"there is no {', '.join(sorted(unknown))}; choose from {', '.join(known)}")
    if arguments.rounds < 1 or any(min(it) < 160 for it in arguments.size or []):
        parser.error("there must be a round, and sides of at least 160, so that some cells can be compared")
    needed = arguments.results if arguments.report else arguments.halogrid
    if not (needed and needed.is_file()):
        parser.error(
            f"there is no file {needed}" if needed else "give --halogrid, or use `cargo xtask bench`"
        )
    return arguments


def main() -> None:
    arguments, began, failures = parsed(), time.monotonic(), 0
    arguments.results.parent.mkdir(parents=True, exist_ok=True)
    bench, results = (
        Bench(arguments),
        Results(arguments.results, None if arguments.report else arguments.halogrid),
    )
    for group in [] if arguments.report else ["chosen"] if arguments.size else arguments.groups:
        for row in bench.rows(group):
            notes = [f"{who} {speed(row, who)}" for who in row.rates if group not in ("command", "api")]
            notes += [f"{who} failed: {reason}" for who, reason in row.failed.items()]
            print(
                f"{time.monotonic() - began:4.0f} s  {group}  {named(row)}  {', '.join(notes)}",
                file=sys.stderr,
            )
            failures += len(row.failed)
            if row.rates:
                results.add(row)
    for process in bench.processes.values():
        process.end()
    if arguments.until == "timed":
        print(markdown(results), end="")
        if arguments.chart:
            arguments.chart.write_text(chart(results))
    sys.exit(failures > 0)


if __name__ == "__main__":
    main()
