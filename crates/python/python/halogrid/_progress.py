"""The progress bar that a long run shows in a notebook."""

import importlib
import sys
import time


class ProgressBar:
    """An output of the current cell, which is updated in place. It needs no widget extension."""

    def __init__(self, unit: str) -> None:
        display = importlib.import_module("IPython.display").display
        self._handle = display({"text/plain": ""}, raw=True, display_id=True)
        self._unit = unit
        self._first_report: tuple[float, int] | None = None

    def __call__(self, done_count: int, total_count: int | None) -> None:
        """Shows that `done_count` of `total_count` units are done. An unknown total is None."""
        now = time.monotonic()
        first_time, first_count = self._first_report = self._first_report or (now, done_count)
        text = (
            f"{done_count:,} of {total_count:,} {self._unit}"
            if total_count
            else f"{done_count:,} {self._unit}"
        )
        if total_count and done_count > first_count:
            seconds_left = (now - first_time) * (total_count - done_count) / (done_count - first_count)
            text += f", {seconds_left:.0f} s left"
        attributes = f' value="{done_count}" max="{total_count}"' if total_count else ""
        self._handle.update(
            {"text/plain": text, "text/html": f"<progress{attributes}></progress> {text}"}, raw=True
        )

    def close(self) -> None:
        """Removes the bar."""
        self._handle.update({"text/plain": "", "text/html": ""}, raw=True)


def create_default_progress(unit: str = "steps") -> ProgressBar | None:
    """Creates a bar that counts in `unit`, if the code is running in a notebook's kernel."""
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    return ProgressBar(unit) if hasattr(shell, "kernel") else None
