"""OpenCV: its own functions for the image programs, on the whole image or on strips in a pool of threads."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import cv2
import numpy as np

from formulas.expression import PASS

from .frames import Cells
from .peer import THREADS, Grids, Peer, Runner, Unsupported, Variant
from .plan import Plan


@dataclass(frozen=True)
class Recipe:
    function: Callable[[Cells], Cells]
    # What its results must be multiplied by, which is not timed.
    scale: float = 1


RECIPES = {
    # It divides each gradient by 4 for Sobel's weights, and by 3 for the block's side.
    "harris": Recipe(lambda image: cv2.cornerHarris(image, 3, 3, 0.04), 12**4),
}
POOL = ThreadPoolExecutor(THREADS)


class OpenCV(Peer):
    def variants(self) -> list[Variant]:
        if self.case.name not in RECIPES:
            raise Unsupported("it is no image program")
        return [{"rows": it} for it in (self.size[1], 128, 32)]

    def load(self, variant: Variant) -> Runner:
        case, recipe, rows = self.case, RECIPES[self.case.name], variant["rows"]
        [source], [output], margin = case.images, case.outputs, Plan(case, PASS).margin
        image, tops = np.empty(self.size[::-1], case.grid(source).dtype), range(0, self.size[1], rows)
        # Joining them is not timed.
        strips: dict[int, Cells] = {}

        def strip(top: int) -> None:
            above = min(top, margin)
            strips[top] = recipe.function(image[top - above : top + rows + margin])[above : above + rows]

        def start(grids: Grids) -> None:
            image[:] = grids[source]
            cv2.setNumThreads(THREADS if len(tops) == 1 else 1)

        def run(calls: int) -> None:
            for _ in range(calls):
                list(POOL.map(strip, tops))

        return Runner(
            start, run, lambda _: {output: np.concatenate([strips[it] for it in tops]) * recipe.scale}
        )
