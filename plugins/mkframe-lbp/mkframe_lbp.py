"""Local binary patterns (Ojala, Pietikäinen and Mäenpää, 2002) as a feature channel."""

import cv2
import numpy as np
from pydantic import PositiveInt

from mkframe.api import Channel, Grid, Pixels, State, Words, hookimpl

RING = [(0, 0), (0, 1), (0, 2), (1, 2), (2, 2), (2, 1), (2, 0), (1, 0)]
# 58 patterns change at most twice around the ring. Each is a word, and all others share word 0.
UNIFORM = np.array([(code ^ (code >> 1 | code << 7 & 255)).bit_count() <= 2 for code in range(256)])
WORD_OF = UNIFORM.cumsum() * UNIFORM


class Lbp(Channel):
    """Which of its eight neighbours are brighter than a pixel."""

    name = "lbp"

    step: PositiveInt = 3
    """The side of the squares that count as one pixel."""

    def extract(self, image: Pixels, state: State) -> Words:
        grid, gray = Grid.over(image.shape, self.step), cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)
        small = cv2.resize(gray, (grid.columns, grid.rows), interpolation=cv2.INTER_AREA)
        padded = np.pad(small, 1, "edge")
        brighter = [padded[y : y + grid.rows, x : x + grid.columns] > small for y, x in RING]
        return Words(WORD_OF[np.packbits(brighter, axis=0)], 59, grid)


@hookimpl
def mkframe_channels() -> list[type[Channel]]:
    return [Lbp]
