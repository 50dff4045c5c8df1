"""The speeds that Halogrid aims at, and whether the results meet them."""

import statistics
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

from formulas.cases import CASES
from formulas.examples import EXAMPLES

from .alone import CLIFF_SIDES, USUAL
from .api import ONE_STEP
from .results import OURS, Ratio, Results, Row, size_name
from .roster import FUSED, PEERS

ONE_STEP_PEERS = [it for it in PEERS if it != FUSED]
ODD_SIZES = [(1001, 777), (12289, 250), (211, 9973)]


@dataclass(frozen=True)
class Target:
    words: str
    # The figures that must each keep to the limit, by what they are of.
    figures: dict[str, float]
    limit: float
    is_floor: bool
    # How a figure is written.
    form: str = "{:.2f}x"
    # The figures of a complete run.
    count: int = 1

    def cells(self) -> list[str]:
        goal = f"{'at least' if self.is_floor else 'at most'} {self.form.format(self.limit)}"
        if not self.figures:
            return [self.words, goal, "", "not measured"]
        name = (min if self.is_floor else max)(self.figures, key=self.figures.__getitem__)
        misses = sum(it < self.limit if self.is_floor else it > self.limit for it in self.figures.values())
        verdict = (
            "met" if not misses else "missed" + f" in {misses} of {len(self.figures)}" * (self.count > 1)
        )
        if len(self.figures) < self.count:
            verdict += f", but only {len(self.figures)} of {self.count} were measured"
        return [
            self.words,
            goal,
            self.form.format(self.figures[name]) + f" ({name})" * (len(self.figures) > 1),
            verdict,
        ]


def lead_over_fused(row: Row) -> Ratio | None:
    """Where fusing steps gains nothing, or cannot be done, Halide at one step stands in."""
    return row.lead([FUSED, "halide"]) if FUSED in row.rates or FUSED in row.skipped else None


def named(row: Row) -> str:
    return f"{row.case} {row.size}".strip()


def drop(row: Row) -> float:
    """The most by which a size is slower than its neighbour."""
    ratios = [row.ratio(a, b).median for a, b in pairwise(row.rates)]
    return max(1 - min(it, 1 / it) for it in ratios)


def beside_peers(title: str, rows: list[Row], count: int) -> Iterator[Target]:
    for against, leads, mean, least in [
        ("the best one-step peer", {it.case: it.lead(ONE_STEP_PEERS) for it in rows}, 2, 1.2),
        ("hand-fused Halide", {it.case: lead_over_fused(it) for it in rows}, 1.4, 1),
    ]:
        figures = {name: it.median for name, it in leads.items() if it}
        means = {"": statistics.geometric_mean(figures.values())} if figures and len(figures) == count else {}
        yield Target(f"{title} against {against}: geometric mean", means, mean, True)
        yield Target(f"{title} against {against}: each", figures, least, True, count=count)


def of_the_interface(rows: list[Row]) -> Iterator[Target]:
    steps = [it for it in rows if it.case.startswith(f"{ONE_STEP},")]
    leads = {it.size: lead.median for it in steps if it.size != "16²" and (lead := it.lead(["halide"]))}
    yield Target("`run(1)` in a loop against one-step Halide", leads, 1, True, count=len(leads))
    tiny = {it.case: 1e6 / it.median(OURS) for it in steps if it.size == "16²"}
    yield Target("`run(1)` on 16²", tiny, 2, False, "{:.2f} µs")
    shares = {named(it): lead.median for it in rows if it not in steps and (lead := it.lead([*it.rates][1:]))}
    yield Target("transfers and reductions against plain code", shares, 0.85, True, "{:.0%}", len(shares))
    pool = {it.case: 1e9 / it.median(OURS) for it in rows if "pool" in it.case}
    yield Target("allocation from the pool", pool, 200, False, "{:.0f} ns")


def targets(results: Results) -> Iterator[Target]:
    count = len(EXAMPLES)
    yield from beside_peers("examples", results.group("main"), count)
    yield from beside_peers("held-out programs", results.group("held_out"), len(CASES) - count)
    for group, words, sizes in [("small", "256²", 1), ("odd", "odd and narrow sizes", len(ODD_SIZES))]:
        leads = {named(it): lead.median for it in results.group(group) if (lead := it.lead([*PEERS]))}
        yield Target(f"{words} against the best peer", leads, 1.2, True, count=count * sizes)
    drops = {named(it): drop(it) for it in results.group("cliffs")}
    yield Target("drop between neighbouring sizes", drops, 0.25, False, "{:.0%}", count * len(CLIFF_SIDES))
    yield from of_the_interface(results.group("api"))
    costs = {it.case: it.ratio(OURS, "deterministic").median for it in results.group("deterministic")}
    yield Target("time with `--deterministic`", costs, 1.3, False, count=count)
    whole = {it.case: 1e3 / it.median(OURS) for it in results.group("command")}
    yield Target("the whole command, 1080p PNG through harris to .npy", whole, 100, False, "{:.0f} ms")
    vast = results.group("vast")
    times = {it.case: it.ratio(size_name(USUAL), it.size).median for it in vast}
    yield Target("time for a cell at 16384², against 4096²", times, 1.15, False, count=count)
    memory = {it.case: it.details["peak_bytes"] / it.details["allowed_bytes"] for it in vast}
    yield Target(
        "memory at 16384², against two copies of the states and 64 MiB", memory, 1, False, "{:.1%}", count
    )
