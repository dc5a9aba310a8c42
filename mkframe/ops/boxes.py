"""Boxes: rows of float `x1 y1 x2 y2`, counted from 0, the far edge exclusive.

Readers and writers convert to and from this form, so nothing else adds 1.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from mkframe.ops.arrays import Floats, Ints, as_float32
from mkframe.runtime.compiled import load_loops
from mkframe.runtime.statefile import storable

_loops = load_loops(__name__)

_MANY_BOXES = 4000
"""From here on, NMS compares only neighbours, so that its time grows linearly."""
PEAK_IOU = 0.5
"""A local maximum has no higher IoU with a better one."""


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

    def __getitem__(self, rows: Any) -> ScoredBoxes:
        return ScoredBoxes(self.boxes[rows], self.scores[rows])

    def best(self, count: int | None = None) -> ScoredBoxes:
        """The `count` highest, from the top. Ties keep their order."""
        return self[ranking(self.scores)[:count]]

    def suppressed(self, iou: float, keep: int | None = None) -> ScoredBoxes:
        """Greedy non-maximum suppression (NMS): drop a box whose IoU with a kept one is higher."""
        return self[self.survivors(iou, keep)]

    def survivors(self, iou: float, keep: int | None = None) -> Ints:
        """The rows that `suppressed` keeps, the best first."""
        order = ranking(self.scores)
        kept = np.empty(len(order[:keep]), np.intp)
        if len(kept) > _MANY_BOXES:
            ranked = self.boxes[order]
            return order[kept[: _loops.suppress_in_grid(ranked, iou, kept, *_grid(ranked))]]
        seen = np.empty((5, len(kept)), np.float32)
        return order[kept[: _loops.suppress(self.boxes[order], iou, kept, seen)]]

    def head_and_peaks(self, count: int, min_score: float) -> ScoredBoxes:
        """The first `count` rows, and after them each local maximum that scores over `min_score`.

        So the boxes grow with the objects in an image, and those on one cannot crowd out another.
        """
        likely = np.flatnonzero(self.scores > min_score)
        if not len(likely) or likely[-1] < count:
            return self[:count]
        return self[np.union1d(np.arange(count), likely[self[likely].survivors(PEAK_IOU)])]

    def checked(self) -> ScoredBoxes:
        if not (np.isfinite(self.scores).all() and np.isfinite(self.boxes).all()):
            raise ValueError("it gave non-finite scores or boxes")
        return self


type Detections = dict[str, ScoredBoxes]
"""One image's boxes, by class. Classes that share their boxes hold the same `ScoredBoxes`."""


def distinct(detections: Detections) -> list[ScoredBoxes]:
    """The classes' boxes, and only once those that several share."""
    return list({id(found): found for found in detections.values()}.values())


def map_boxes(function: Callable[[ScoredBoxes], ScoredBoxes], detections: Detections) -> Detections:
    """Change each class's boxes. Shared ones are changed once, and stay shared."""
    changed = {id(found): function(found) for found in distinct(detections)}
    return {label: changed[id(found)] for label, found in detections.items()}


def all_boxes(detections: Detections) -> ScoredBoxes:
    """The boxes of all classes together, the best first."""
    boxes, scores = zip(*((x.boxes, x.scores) for x in distinct(detections)), strict=True)
    return ScoredBoxes(np.concatenate(boxes), np.concatenate(scores)).best()


def _grid(boxes: Floats) -> tuple[Ints, Ints, Ints]:
    """The cells that each box covers, and empty lists for the cells: see `suppress_in_grid`."""
    boxes = np.nan_to_num(boxes).astype(np.float64)
    boxes -= np.tile(np.minimum(boxes[:, :2], boxes[:, 2:]).min(axis=0), 2)
    # At the sides' root mean square, the boxes cover a few cells each on average.
    typical = np.sqrt(np.square(boxes[:, 2:] - boxes[:, :2]).mean(axis=0))
    cell = np.maximum(typical, np.maximum(boxes.max() / len(boxes) ** 0.5, 1e-9))
    spans = np.ascontiguousarray(boxes / np.tile(cell, 2), np.intp)
    covers = np.maximum(spans[:, 2:] - spans[:, :2] + 1, 0).prod(axis=1).sum()
    heads = np.full((spans[:, 3].max() + 1, spans[:, 2].max() + 1), -1, np.intp)
    return spans, heads, np.empty((covers, 2), np.intp)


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
    """The areas of (..., 4) boxes."""
    return (boxes[..., 2] - boxes[..., 0]) * (boxes[..., 3] - boxes[..., 1])


def contains(boxes: Floats, points: Floats) -> Any:
    """Which of (m, 2) points lie in which of (n, 4) boxes: (n, m)."""
    x, y = points.T
    x1, y1, x2, y2 = boxes.T[:, :, None]
    return (x1 <= x) & (x < x2) & (y1 <= y) & (y < y2)


def clip_boxes(boxes: Floats, size: tuple[int, int]) -> Floats:
    """(n, 4) boxes cut to a (width, height). Each keeps at least a pixel inside it."""
    near = np.clip(boxes[:, :2], 0, np.subtract(size, 1))
    return np.hstack([near, np.clip(boxes[:, 2:], near + 1, size)])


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
    return map_boxes(lambda x: ScoredBoxes(rescaled(x.boxes, size, new_size), x.scores), detections)


def mirrored(boxes: Floats, width: int) -> Floats:
    return boxes[:, [2, 1, 0, 3]] * [-1, 1, -1, 1] + [width, 0, width, 0]
