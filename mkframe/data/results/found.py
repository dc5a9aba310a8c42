"""One class's detections in all the images of a split."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from mkframe.ops.arrays import Floats, Ints


@dataclass(frozen=True)
class Found:
    """One class's detections in a split: (n,) places of their images, (n,) scores, (n, 4) boxes."""

    images: Ints
    scores: Floats
    boxes: Floats

    @classmethod
    def from_rows(cls, rows: Any) -> Found:
        """From rows of image, score, x1, y1, x2, y2."""
        table = np.asarray(rows, np.float64).reshape(-1, 6)
        return cls(table[:, 0].astype(np.intp), table[:, 1], table[:, 2:])

    def __getitem__(self, rows: Any) -> Found:
        return Found(self.images[rows], self.scores[rows], self.boxes[rows])
