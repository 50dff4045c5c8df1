"""Halogrid's lead on each program, as a small SVG whose colours suit light and dark pages alike."""

import math

from .results import Results
from .targets import ONE_STEP_PEERS, lead_over_fused

INK, COLOURS = "#7a838c", ["#3987e5", "#d9822b"]
LEGEND = ["the best peer at one step per call", "Halide with steps fused by hand"]
WIDTH, LEFT, RIGHT, TOP, ROW, BAR, GAP = 640, 130, 50, 56, 30, 11, 22


def text(x: float, y: float, words: str, more: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}"{more}>{words}</text>'


def bar(x: float, y: float, width: float, colour: str) -> str:
    return f'<rect x="{x:.0f}" y="{y:.0f}" width="{width:.0f}" height="{BAR}" fill="{colour}"/>'


def chart(results: Results) -> str:
    rows = [*results.group("main"), *results.group("held_out")]
    leads = [[it.lead(ONE_STEP_PEERS), lead_over_fused(it)] for it in rows]
    most = math.ceil(max((it.most for pair in leads for it in pair if it), default=1))

    def place(ratio: float) -> float:
        return LEFT + ratio / most * (WIDTH - LEFT - RIGHT)

    title = "Halogrid's speed as a multiple of each peer's: the median, and the range of the rounds"
    parts, y = [text(8, 16, title)], TOP
    for index, (words, colour) in enumerate(zip(LEGEND, COLOURS, strict=True)):
        parts += [bar(LEFT + 250 * index, 29, BAR, colour), text(LEFT + 250 * index + 16, 39, words)]
    for row, pair in zip(rows, leads, strict=True):
        if row in results.group("held_out")[:1]:
            parts.append(text(LEFT - 8, y + 14, "held out:", ' text-anchor="end" font-style="italic"'))
            y += GAP
        parts.append(text(LEFT - 8, y + 16, row.case, ' text-anchor="end"'))
        for top, lead, colour in zip((y, y + BAR + 1), pair, COLOURS, strict=True):
            if lead:
                line = f"M{place(lead.least):.0f} {top + BAR / 2}H{place(lead.most):.0f}"
                parts += [
                    bar(LEFT, top, place(lead.median) - LEFT, colour),
                    f'<path d="{line}" stroke="{INK}" stroke-width="2"/>',
                    text(place(max(lead.most, 1)) + 5, top + 10, f"{lead.median:.1f}", ' font-size="11"'),
                ]
        y += ROW
    parts.append(f'<path d="M{place(1):.0f} {TOP - 6}V{y}" stroke="{INK}" stroke-dasharray="3 3"/>')
    ticks = [1, *range(2, most + 1, math.ceil(most / 10))]
    parts += [text(place(it), y + 14, f"{it}x", ' text-anchor="middle"') for it in ticks]
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {y + 22}" width="{WIDTH}" role="img" '
        f'font-family="sans-serif" font-size="13" fill="{INK}">\n<title>{title}</title>\n'
        + "\n".join(parts)
        + "\n</svg>\n"
    )
