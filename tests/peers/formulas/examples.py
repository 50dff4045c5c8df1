"""The programs of docs/examples."""

from pathlib import Path

from .case import Case, Grid, everywhere
from .expression import (
    CHEAP,
    EXPENSIVE,
    PEAK,
    Expr,
    absolute,
    equal,
    float32,
    keep,
    maximum,
    minimum,
    peak,
    sqrt,
    uint8,
)

FOLDER = Path(__file__).resolve().parents[3] / "docs" / "examples"


def sides(f: Expr, k: int = 1) -> Expr:
    return f[-k, 0] + f[k, 0] + f[0, -k] + f[0, k]


def boxes(*fields: Expr) -> list[Expr]:
    """The sums of 3 by 3 cells."""
    rows = keep(CHEAP, *(f[-1, 0] + f + f[1, 0] for f in fields))
    return [row[0, -1] + row + row[0, 1] for row in rows]


def heat(u: Expr) -> dict[str, Expr]:
    return {"u": u + 0.2 * (sides(u) - 4 * u)}


def wave(courant2: Expr, p: Expr, p_old: Expr) -> dict[str, Expr]:
    lap = 2 * (-205 / 72) * p
    for k, weight in enumerate([8 / 5, -1 / 5, 8 / 315, -1 / 560], 1):
        lap = lap + weight * sides(p, k)
    return {"p": 2 * p - p_old + courant2 * lap}


def gray_scott(u: Expr, v: Expr) -> dict[str, Expr]:
    def lap(f: Expr) -> Expr:
        # Rows that are computed together share these sums.
        pair = f[-1, 0] + f[1, 0]
        return 0.2 * (pair + f[0, -1] + f[0, 1]) + 0.05 * (pair[0, -1] + pair[0, 1]) - f

    feed, kill, reaction = 0.037, 0.06, u * v * v
    return {
        "u": u + lap(u) - reaction + feed * (1 - u),
        "v": v + 0.5 * lap(v) + reaction - (feed + kill) * v,
    }


def life(cell: Expr) -> dict[str, Expr]:
    [block] = boxes(cell)
    return {"cell": uint8(equal(block, 3) | equal(block - cell, 3))}


def harris(img: Expr) -> dict[str, Expr]:
    [grey] = keep(EXPENSIVE, float32(img) * (1 / 255))
    across, down = grey[1, 0] - grey[-1, 0], grey[0, 1] - grey[0, -1]
    gx, gy = keep(EXPENSIVE, across[0, -1] + 2 * across + across[0, 1], down[-1, 0] + 2 * down + down[1, 0])
    xx, yy, xy = boxes(gx * gx, gy * gy, gx * gy)
    return {"response": xx * yy - xy * xy - 0.04 * (xx + yy) * (xx + yy)}


GRAVITY = 9.81


def flux(water: list[Expr], i: int, j: int) -> list[Expr]:
    """Through the face towards (i, j): of the depth, and the normal and tangential momenta."""

    def half_slope(q: Expr) -> Expr:
        a, b = q - q[-i, -j], q[i, j] - q
        return 0.5 * (maximum(minimum(a, b), 0.0) + minimum(maximum(a, b), 0.0))

    slopes = list(zip(water, keep(CHEAP, *map(half_slope, water)), strict=True))
    dl, ml, wl = (q + slope for q, slope in slopes)
    dr, mr, wr = ((q - slope)[i, j] for q, slope in slopes)
    ul, ur, cl, cr = ml / dl, mr / dr, sqrt(GRAVITY * dl), sqrt(GRAVITY * dr)
    lo, hi = minimum(minimum(ul - cl, ur - cr), 0.0), maximum(maximum(ul + cl, ur + cr), 0.0)
    scale, both = 1 / (hi - lo), lo * hi
    parts = [
        (ml, mr, dr - dl),
        (ml * ul + 0.5 * GRAVITY * dl * dl, mr * ur + 0.5 * GRAVITY * dr * dr, mr - ml),
        (wl * ul, wr * ur, wr - wl),
    ]
    return keep(EXPENSIVE, *((hi * left - lo * right + both * jump) * scale for left, right, jump in parts))


def first_stage(h: Expr, hu: Expr, hv: Expr) -> dict[str, Expr]:
    east, north, dt = flux([h, hu, hv], 1, 0), flux([h, hv, hu], 0, 1), 0.25 / peak
    return {
        name: f - dt * (east[a] - east[a][-1, 0] + north[b] - north[b][0, -1])
        for name, f, a, b in [("h1", h, 0, 0), ("hu1", hu, 1, 2), ("hv1", hv, 2, 1)]
    }


def second_stage(h: Expr, hu: Expr, hv: Expr, h1: Expr, hu1: Expr, hv1: Expr) -> dict[str, Expr]:
    new = first_stage(h1, hu1, hv1)
    return {"h": 0.5 * (h + new["h1"]), "hu": 0.5 * (hu + new["hu1"]), "hv": 0.5 * (hv + new["hv1"])}


def speed(h: Expr, hu: Expr, hv: Expr) -> dict[str, Expr]:
    return {PEAK: maximum(absolute(hu), absolute(hv)) / h + sqrt(GRAVITY * h)}


WATER = {
    "h": everywhere("symmetric"),
    "hu": Grid("float32", ("antisymmetric", "symmetric")),
    "hv": Grid("float32", ("symmetric", "antisymmetric")),
}

EXAMPLES = [
    Case(FOLDER / "heat.halo", {"u": everywhere("edge")}, (heat,)),
    Case(
        FOLDER / "wave.halo",
        dict.fromkeys(["courant2", "p", "p_old"], everywhere("zero")),
        (wave,),
        renames={"p_old": "p"},
    ),
    Case(FOLDER / "gray_scott.halo", dict.fromkeys("uv", everywhere("wrap")), (gray_scott,)),
    Case(FOLDER / "life.halo", {"cell": everywhere("wrap", "uint8")}, (life,)),
    Case(
        FOLDER / "harris.halo",
        {"img": everywhere("reflect", "uint8")},
        (harris,),
        images=("img",),
        outputs={"response": Grid("float32")},
    ),
    Case(
        FOLDER / "shallow_water.halo",
        WATER,
        (first_stage, second_stage),
        halfway={f"{name}1": grid for name, grid in WATER.items()},
        peak=speed,
        size=(2048, 2048),
    ),
]
