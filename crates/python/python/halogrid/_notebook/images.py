"""Renders 2D arrays as an image or an animation, with a legend."""

from __future__ import annotations

import base64
import html
import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from .._native import Array, encode_png

if TYPE_CHECKING:
    import numpy.typing as npt

# An image's longer side is at most this many pixels, and more than half of it.
_MAX_SIDE = 512
# A thin grid is stretched, so that it stays visible.
_MIN_SIDE = 16
_NAN_INDEX = 255


class Thumbnail:
    """A copy of a 2D array at no more than the size of an image, with the range of all its cells."""

    def __init__(self, array: npt.ArrayLike) -> None:
        cells = np.asarray(array)
        if cells.ndim != 2 or cells.size == 0 or cells.dtype.kind not in "biuf":
            raise ValueError(
                f"an image needs a 2D array of numbers, not {cells.dtype} of shape {cells.shape}"
            )
        self.shape, self.dtype = cells.shape, cells.dtype
        is_finite = np.isfinite(cells)
        finite_cells = cells if is_finite.all() else cells[is_finite]
        self.low = float(finite_cells.min()) if finite_cells.size else math.inf
        self.high = float(finite_cells.max()) if finite_cells.size else -math.inf
        self.nan_count = np.count_nonzero(np.isnan(cells))
        self.infinity_count = cells.size - finite_cells.size - self.nan_count
        self.block_side = math.ceil(max(cells.shape) / _MAX_SIDE)
        self.values = _average_blocks(cells, self.block_side)


def _average_blocks(cells: np.ndarray, block_side: int) -> np.ndarray:
    """Returns the mean of each square block of `cells`. A block with any NaN is NaN, so none is hidden."""
    column_starts = np.arange(0, cells.shape[1], block_side)
    widths = np.diff(column_starts, append=cells.shape[1])
    with np.errstate(invalid="ignore", over="ignore"):
        bands = (cells[row : row + block_side] for row in range(0, len(cells), block_side))
        return np.array([np.add.reduceat(band.mean(0, np.float64), column_starts) / widths for band in bands])


class Image:
    """A PNG and its legend, which a notebook displays. Several `frames` share one colour scale."""

    def __init__(self, title: str, frames: Sequence[Thumbnail], frame_milliseconds: int = 0) -> None:
        low, high = min(frame.low for frame in frames), max(frame.high for frame in frames)
        # Bytes are a grey image, unless they are a mask of 0 and 1, which would look black.
        is_grey = frames[0].dtype == np.uint8 and high > 1
        samples = [
            frame.values.round() if is_grey else _map_to_palette(frame.values, low, high) for frame in frames
        ]
        self.png = encode_png(_enlarge_frames(np.array(samples, np.uint8)), is_grey, frame_milliseconds)

        notes = [title]
        if low <= high:
            notes.append(
                f"{low:.6g} to {high:.6g}" + ("" if is_grey or low == high else " (purple to yellow)")
            )
        if nan_count := sum(frame.nan_count for frame in frames):
            notes.append(f"{nan_count} NaN (magenta)")
        if infinity_count := sum(frame.infinity_count for frame in frames):
            notes.append(f"{infinity_count} infinite")
        if (block_side := frames[0].block_side) > 1:
            notes.append(f"each pixel is the mean of {block_side}x{block_side} cells")
        self.legend = "; ".join(notes)

    def __repr__(self) -> str:
        return self.legend

    def _repr_mimebundle_(self, include: object = None, exclude: object = None) -> dict[str, str]:
        encoded = base64.b64encode(self.png).decode()
        figure = (
            f'<figure style="display: inline-block; margin: 4px"><img src="data:image/png;base64,{encoded}">'
            f"<figcaption>{html.escape(self.legend)}</figcaption></figure>"
        )
        return {"text/plain": self.legend, "text/html": figure, "image/png": encoded}


def _map_to_palette(values: np.ndarray, low: float, high: float) -> np.ndarray:
    """Returns the colour map's index for each of `values`, on a scale from `low` to `high`."""
    with np.errstate(invalid="ignore", over="ignore"):
        # Halving keeps the widest range finite.
        fractions = (values / 2 - low / 2) / (high / 2 - low / 2) if low < high else values * 0 + 0.5
        fractions = np.where(np.isinf(values), values, fractions)
    return np.where(np.isnan(values), _NAN_INDEX, np.clip(fractions * _NAN_INDEX, 0, _NAN_INDEX - 1))


def _enlarge_frames(frames: np.ndarray) -> np.ndarray:
    """Repeats the pixels of small `frames`. A browser would blur them instead."""
    factor = _MAX_SIDE // max(frames.shape[1:])
    for axis in (1, 2):
        frames = frames.repeat(max(factor, math.ceil(_MIN_SIDE / frames.shape[axis])), axis)
    return frames


def render_array(array: npt.ArrayLike) -> dict[str, str]:
    """Returns the MIME bundle that shows `array`."""
    return Image(repr(array), [Thumbnail(array)])._repr_mimebundle_()


def render_result(result: Mapping[str, npt.ArrayLike]) -> dict[str, str]:
    """Returns the MIME bundle that shows the grids of `result` side by side, above its vars."""
    figures, lines = [], [repr(result)]
    for name, value in result.items():
        if isinstance(value, int | float):
            lines.append(f"{name} = {value}")
        # Another library's GPU tensor, from a call in place, does not convert to NumPy implicitly.
        elif isinstance(value, Array) or not hasattr(value, "__cuda_array_interface__"):
            figures.append(Image(name, [Thumbnail(value)])._repr_mimebundle_()["text/html"])
    text = "\n".join(lines)
    return {"text/plain": text, "text/html": f"{''.join(figures)}<pre>{html.escape(text)}</pre>"}
