"""The programs of tests/peers/programs. They were written after Halogrid was tuned, and must not guide it."""

from pathlib import Path

from .case import Case, Grid, everywhere
from .examples import sides
from .expression import CHEAP, EXPENSIVE, Expr, exp, float32, keep, maximum, minimum, sqrt, where

FOLDER = Path(__file__).resolve().parents[1] / "programs"
# For programs with much work or many bytes for each cell.
SMALLER = (2048, 2048)


def lap(f: Expr) -> Expr:
    return sides(f) - 4 * f


def ahead(f: Expr, i: int, j: int) -> Expr:
    return 9 / 8 * (f[i, j] - f) - 1 / 24 * (f[2 * i, 2 * j] - f[-i, -j])


def behind(f: Expr, i: int, j: int) -> Expr:
    return 9 / 8 * (f - f[-i, -j]) - 1 / 24 * (f[i, j] - f[-2 * i, -2 * j])


def stresses(rigidity: Expr, vx: Expr, vy: Expr, sxx: Expr, syy: Expr, sxy: Expr) -> dict[str, Expr]:
    stretch_x, stretch_y, gain = behind(vx, 1, 0), behind(vy, 0, 1), 0.3 * rigidity
    return {
        "sxx": sxx + gain * (3 * stretch_x + stretch_y),
        "syy": syy + gain * (3 * stretch_y + stretch_x),
        "sxy": sxy + gain * (ahead(vx, 0, 1) + ahead(vy, 1, 0)),
    }


def velocities(vx: Expr, vy: Expr, sxx: Expr, syy: Expr, sxy: Expr) -> dict[str, Expr]:
    return {
        "vx": vx + 0.3 * (ahead(sxx, 1, 0) + behind(sxy, 0, 1)),
        "vy": vy + 0.3 * (behind(sxy, 1, 0) + ahead(syy, 0, 1)),
    }


def ginzburg_landau(re: Expr, im: Expr) -> dict[str, Expr]:
    power, lap_re, lap_im = re * re + im * im, lap(re), lap(im)
    return {
        "re": re + 0.05 * (re + lap_re - 0.5 * lap_im - power * (re + 1.2 * im)),
        "im": im + 0.05 * (im + lap_im + 0.5 * lap_re - power * (im - 1.2 * re)),
    }


def flame(heat: Expr, fuel: Expr) -> dict[str, Expr]:
    excess = heat - 1
    burning = 2 * fuel * exp(8 * excess / (1 + 0.8 * excess))
    return {
        "heat": heat + 0.05 * (lap(heat) + 0.3 * (heat[-1, 0] - heat) + burning),
        "fuel": fuel + 0.05 * (2 * lap(fuel) + 0.3 * (fuel[-1, 0] - fuel) - burning),
    }


def total_variation(noisy: Expr, px: Expr, py: Expr) -> dict[str, Expr]:
    [residual] = keep(CHEAP, px - px[-1, 0] + py - py[0, -1] - 5 * noisy)
    across, down = residual[1, 0] - residual, residual[0, 1] - residual
    shrink = 1 / (1 + 0.125 * sqrt(across * across + down * down))
    return {"px": (px + 0.125 * across) * shrink, "py": (py + 0.125 * down) * shrink}


def guided(img: Expr) -> dict[str, Expr]:
    def means(*fields: Expr) -> list[Expr]:
        rows = keep(CHEAP, *(f[-2, 0] + f[-1, 0] + f + f[1, 0] + f[2, 0] for f in fields))
        return [(row[0, -2] + row[0, -1] + row + row[0, 1] + row[0, 2]) * 0.04 for row in rows]

    [grey] = keep(EXPENSIVE, float32(img) * (1 / 255))
    level, square = means(grey, grey * grey)
    variance = square - level * level
    slope = variance / (variance + 0.01)
    mean_slope, mean_offset = means(*keep(EXPENSIVE, slope, level - slope * level))
    smooth = mean_slope * grey + mean_offset
    return {"enhanced": minimum(maximum(smooth + 3 * (grey - smooth), 0.0), 1.0)}


def chemotaxis(cells: Expr, signal: Expr) -> dict[str, Expr]:
    def flux(i: int, j: int) -> Expr:
        speed = 5 * (signal[i, j] - signal)
        return speed * where(speed > 0, cells, cells[i, j])

    east, north = keep(CHEAP, flux(1, 0), flux(0, 1))
    swimming = east - east[-1, 0] + north - north[0, -1]
    return {
        "cells": cells + 0.05 * (lap(cells) - swimming + 0.1 * cells * (1 - cells)),
        "signal": signal + 0.05 * (lap(signal) + cells / (1 + cells) - 0.5 * signal),
    }


HELD_OUT = [
    Case(
        FOLDER / "elastic.halo",
        dict.fromkeys(["rigidity", "vx", "vy", "sxx", "syy", "sxy"], Grid("float32", ("wrap", "zero"))),
        (stresses, velocities),
        size=SMALLER,
    ),
    Case(
        FOLDER / "ginzburg_landau.halo",
        dict.fromkeys(["re", "im"], everywhere("wrap", "float64")),
        (ginzburg_landau,),
    ),
    Case(FOLDER / "flame.halo", dict.fromkeys(["heat", "fuel"], Grid("float32", ("edge", "wrap"))), (flame,)),
    Case(
        FOLDER / "total_variation.halo",
        {"noisy": everywhere("edge"), "px": everywhere("zero"), "py": everywhere("zero")},
        (total_variation,),
    ),
    Case(
        FOLDER / "guided.halo",
        {"img": everywhere("symmetric", "uint8")},
        (guided,),
        images=("img",),
        outputs={"enhanced": Grid("float32")},
    ),
    Case(
        FOLDER / "chemotaxis.halo",
        dict.fromkeys(["cells", "signal"], Grid("float64", ("wrap", "symmetric"))),
        (chemotaxis,),
        size=SMALLER,
    ),
]
