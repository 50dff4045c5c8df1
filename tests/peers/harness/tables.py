"""The results as Markdown."""

from collections.abc import Iterable, Iterator

from .alone import USUAL
from .results import OURS, Results, Row, size_name
from .roster import PEERS
from .targets import ONE_STEP_PEERS, drop, lead_over_fused, named, targets

CONTESTS = {
    "main": "Examples",
    "held_out": "Held-out programs",
    "small": "Small domains",
    "odd": "Odd and narrow domains",
    "chosen": "Chosen sizes",
}


def table(title: str, header: list[str], rows: Iterable[Iterable[object]]) -> str:
    lines = [f"| {' | '.join('' if it is None else str(it) for it in row)} |" for row in rows]
    return (
        "\n".join([f"### {title}\n", f"| {' | '.join(header)} |", "|---" * len(header) + "|", *lines])
        if lines
        else ""
    )


def speed(row: Row, who: str) -> str:
    if who in row.rates:
        return f"{row.median(who) / 1e6:.0f}"
    return "failed" if who in row.failed else "skipped" if who in row.skipped else ""


def duration(row: Row, who: str) -> str:
    seconds = 1 / row.median(who)
    scale, unit = next(
        it for it in [(1e3, "ms"), (1e6, "µs"), (1e9, "ns")] if seconds * it[0] >= 1 or it[1] == "ns"
    )
    return f"{seconds * scale:.3g} {unit}"


def contest_table(title: str, rows: list[Row]) -> str:
    peers = [it for it in PEERS if any(speed(row, it) for row in rows)]
    header = ["program", "size", "Halogrid", *(PEERS[it].title for it in peers)]
    return table(
        title,
        [*header, "ratio to the best one-step peer", "ratio to hand-fused Halide"],
        (
            [
                it.case,
                it.size,
                *(speed(it, who) for who in [OURS, *peers]),
                it.lead(ONE_STEP_PEERS),
                lead_over_fused(it),
            ]
            for it in rows
        ),
    )


def absences(rows: list[Row]) -> str:
    places: dict[tuple[str, str, str], dict[str, None]] = {}
    for row in rows:
        for word, reasons in [("skipped", row.skipped), ("failed", row.failed)]:
            for who, reason in reasons.items():
                key = (PEERS[who].title, word, " ".join(reason.split()))
                places.setdefault(key, {})[row.case if word == "skipped" else named(row)] = None
    lines = ([who, word, ", ".join(cases), reason] for (who, word, reason), cases in places.items())
    return table("Peers without a figure", ["peer", "outcome", "programs", "reason"], lines)


def call_cells(row: Row) -> list[object]:
    cells: list[object] = [row.case, row.size, duration(row, OURS)]
    for other in [*row.rates][1:]:
        return [
            *cells,
            PEERS[other].title if other in PEERS else other,
            duration(row, other),
            row.ratio(OURS, other),
        ]
    return [*cells, None, None, None]


def sections(results: Results) -> Iterator[str]:
    yield (
        f"On {results.setting['threads']} threads of: {results.setting['processor']}. Speeds are medians, in "
        "million cell-steps a second.\nA ratio is the median of those of the rounds, with their range."
    )
    for group, title in CONTESTS.items():
        yield contest_table(title, results.group(group))
    yield table(
        "Neighbouring sizes",
        ["program", "size", "a side of one less", "that size", "one more", "largest drop"],
        (
            [it.case, it.size, *(speed(it, who) for who in it.rates), f"{drop(it):.0%}"]
            for it in results.group("cliffs")
        ),
    )
    yield table(
        "With `--deterministic`",
        ["program", "size", "default", "deterministic", "ratio of the times"],
        (
            [it.case, it.size, *(speed(it, who) for who in it.rates), it.ratio(OURS, "deterministic")]
            for it in results.group("deterministic")
        ),
    )
    yield table(
        "A vast domain",
        ["program", "4096²", "16384²", "ratio of the times for a cell", "peak MiB", "allowed MiB"],
        (
            [it.case, *(speed(it, who) for who in it.rates), it.ratio(size_name(USUAL), it.size)]
            + [it.details[key] >> 20 for key in ("peak_bytes", "allowed_bytes")]
            for it in results.group("vast")
        ),
    )
    header = ["call", "size", "Halogrid", "beside", "its time", "ratio of the speeds"]
    yield table("The Rust interface", header, map(call_cells, results.group("api")))
    yield absences(results.rows)
    yield table(
        "Targets",
        ["work", "target", "measured (the worst)", "outcome"],
        (it.cells() for it in targets(results)),
    )


def markdown(results: Results) -> str:
    return "\n\n".join(filter(None, sections(results))) + "\n"
