"""Plays a sequence of frames as an animated PNG."""

from __future__ import annotations

import operator
import time
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

from .._native import Result
from .._progress import create_default_progress

if TYPE_CHECKING:
    import numpy.typing as npt

    from .images import Image

# A longer animation is thinned, to bound the memory and the notebook's size.
_MAX_FRAME_COUNT = 256
_PROGRESS_INTERVAL_SECONDS = 0.5


def animate(
    frames: Iterable[Result | Mapping[str, Any] | npt.ArrayLike], name: str | None = None, *, fps: float = 15
) -> Image:
    """Returns an animation of `frames` at `fps` frames a second, for a notebook to display.

    Each frame is a 2D array, or a result whose grid `name` is shown, by default its first.
    """
    from .images import Image, Thumbnail

    if not 0.1 <= fps <= 100:
        raise ValueError(f"fps is {fps}; give a number from 0.1 to 100")
    thumbnails: list[Thumbnail] = []
    stride, frame_count, total_count = 1, 0, operator.length_hint(frames)
    progress, report_time = None, time.monotonic()
    try:
        for frame_count, frame in enumerate(frames, 1):
            if (frame_count - 1) % stride == 0:
                if isinstance(frame, Result | Mapping):
                    name = name or _find_first_grid(frame)
                    frame = frame[name]
                thumbnails.append(Thumbnail(frame))
            if len(thumbnails) > _MAX_FRAME_COUNT:
                thumbnails, stride = thumbnails[::2], 2 * stride
            if time.monotonic() - report_time >= _PROGRESS_INTERVAL_SECONDS:
                progress, report_time = progress or create_default_progress("frames"), time.monotonic()
                if progress:
                    progress(frame_count, total_count)
    finally:
        if progress:
            progress.close()
    shapes = {thumbnail.shape for thumbnail in thumbnails}
    if len(shapes) != 1:
        raise ValueError(f"an animation needs frames of one shape, and these have {sorted(shapes) or 'none'}")
    count = f"{len(thumbnails)} of {frame_count}" if stride > 1 else frame_count
    return Image(f"{count} frames" + (f" of {name}" if name else ""), thumbnails, round(1000 / fps))


def _find_first_grid(frame: Result | Mapping[str, Any]) -> str:
    for name, value in frame.items():
        if not isinstance(value, int | float):
            return name
    raise ValueError("the frames have no grid to show")
