"""Boxes: rows of float `x1 y1 x2 y2`, counted from 0, the far edge exclusive.

Readers and writers convert to and from this form, so nothing else adds 1.
"""

from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from mkframe.ops.arrays import Floats, Ints, as_float32
from mkframe.runtime.compiled import load_loops
from mkframe.runtime.statefile import storable

_loops = load_loops(__name__)


@storable
@dataclass(frozen=True)
class ScoredBoxes:
    """Candidates or detections of one class in one image: `boxes` (n, 4) and `scores` (n,)."""

    boxes: Floats
    scores: Floats

    def __post_init__(self) -> None:
        object.__setattr__(self, "boxes", as_float32(self.boxes).reshape(-1, 4))
        object.__setattr__(self, "scores", as_float32(self.scores))
        if self.scores.shape != self.boxes.shape[:1]:
            raise ValueError(
                f"{len(self.boxes)} boxes came with scores of shape {self.scores.shape}"
            )

    def __len__(self) -> int:
        return len(self.scores)

    def __getitem__(self, rows: Any) -> "ScoredBoxes":
        return ScoredBoxes(self.boxes[rows], self.scores[rows])

    def best(self, count: int | None = None) -> "ScoredBoxes":
        """The `count` highest, from the top. Ties keep their order."""
        return self[ranking(self.scores)[:count]]

    def suppressed(self, overlap: float, keep: int) -> "ScoredBoxes":
        """Greedy non-maximum suppression: the best boxes that overlap at most so much."""
        return self[self.survivors(overlap, keep)]

    def survivors(self, overlap: float, keep: int) -> Ints:
        """The rows that `suppressed` keeps."""
        order = ranking(self.scores)
        kept = np.empty(min(keep, len(self)), np.intp)
        seen = np.empty((5, len(kept)), np.float32)
        return order[kept[: _loops.suppress(self.boxes[order], overlap, kept, seen)]]


Detections: TypeAlias = dict[str, ScoredBoxes]
"""One image's boxes, by class."""


def ranking(scores: Floats) -> Ints:
    """Indices from the highest score to the lowest. Ties keep their order."""
    # Sorting unique 64-bit keys is vectorised, and several times faster than a stable argsort.
    bits = (0 - as_float32(scores)).view(np.int32).astype(np.int64)
    ordered = bits ^ ((bits >> 31) & 0x7FFFFFFF)
    return np.sort(ordered << 32 | np.arange(len(bits))) & 0xFFFFFFFF


def box_iou(first: Floats, second: Floats) -> Floats:
    """Intersection over union (Eq. 1) of every pair: (n, 4) and (m, 4) give (n, m)."""
    return paired_iou(first[:, None], second[None])


def paired_iou(first: Floats, second: Floats) -> Floats:
    """Intersection over union of boxes in the same place of two arrays that broadcast."""
    shared = _shared_areas(first, second)
    return shared / np.maximum(areas(first) + areas(second) - shared, 1e-12)


def intersection_over_area(inner: Floats, outer: Floats) -> Floats:
    """The share of each inner box that lies in its outer one, for arrays that broadcast."""
    return _shared_areas(inner, outer) / np.maximum(areas(inner), 1e-12)


def _shared_areas(first: Floats, second: Floats) -> Floats:
    width = np.minimum(first[..., 2], second[..., 2]) - np.maximum(first[..., 0], second[..., 0])
    height = np.minimum(first[..., 3], second[..., 3]) - np.maximum(first[..., 1], second[..., 1])
    return np.maximum(width, 0) * np.maximum(height, 0)


def areas(boxes: Floats) -> Floats:
    return (boxes[..., 2] - boxes[..., 0]) * (boxes[..., 3] - boxes[..., 1])


def contains(boxes: Floats, points: Floats) -> Any:
    """Which of (m, 2) points lie in which of (n, 4) boxes: (n, m)."""
    x, y = points.T
    x1, y1, x2, y2 = boxes.T[:, :, None]
    return (x1 <= x) & (x < x2) & (y1 <= y) & (y < y2)


def in_parts(boxes: Floats, most: int = 256) -> list[Floats]:
    """Few enough at once that their features stay in the cache. No boxes give one empty part."""
    return np.array_split(boxes, max(-(-len(boxes) // most), 1))


def rescaled(boxes: Floats, size: tuple[int, int], new_size: tuple[int, int]) -> Floats:
    """Boxes moved from an image of one (width, height) to the same image at another."""
    return boxes * np.tile(np.divide(new_size, size), 2)


def rescaled_detections(
    detections: Detections, size: tuple[int, int], new_size: tuple[int, int]
) -> Detections:
    if size == new_size:
        return detections
    return {
        label: ScoredBoxes(rescaled(found.boxes, size, new_size), found.scores)
        for label, found in detections.items()
    }


def mirrored(boxes: Floats, width: int) -> Floats:
    return boxes[:, [2, 1, 0, 3]] * [-1, 1, -1, 1] + [width, 0, width, 0]
