"""A large image cut into overlapping tiles, and their detections merged into the image's."""

import itertools
import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from mkframe.ops.arrays import Array, Floats, Ints, Mask
from mkframe.ops.boxes import Detections, ScoredBoxes, areas, box_iou, intersection_over_area

type Size = tuple[int, int]
type Window = tuple[int, int, int, int]
"""A box of whole pixels."""

SLACK = 0.2
"""Two tiles place an object a little differently. So that one of them claims it, each also claims
a box whose centre is this share of its size beyond the seam."""
SAME_IOU, SAME_IOU_ACROSS_CLASSES, SAME_PART = 0.5, 0.7, 0.7
"""Two tiles' boxes are one object at these IoUs, or with this share of a cut one in the other."""
_CUT_PENALTY = 0.25
_AT_EDGE = 2


class Tile(NamedTuple):
    row: int
    column: int
    window: Window
    core: tuple[float, float, float, float]
    """It reaches to the middle of the overlap with each neighbour, and without end elsewhere."""

    @property
    def origin(self) -> Floats:
        """Added to boxes in the tile, it gives those in the image."""
        return np.tile(np.array(self.window[:2], np.float32), 2)

    def claims(self, boxes: Floats, slack: float = SLACK) -> Mask:
        """Which of (n, 4) boxes of the image have their centre in the core."""
        centres, reach = (boxes[:, :2] + boxes[:, 2:]) / 2, slack * (boxes[:, 2:] - boxes[:, :2])
        inside: Array = (centres + reach >= self.core[:2]) & (centres - reach < self.core[2:])
        return inside[:, 0] & inside[:, 1]

    def cuts(self, boxes: Floats) -> Mask:
        """Which of them end at a side of the tile that is not the image's."""
        gaps = (boxes - self.window) * (1, 1, -1, -1)
        return np.where(np.isfinite(self.core), gaps, np.inf).min(axis=1) < _AT_EDGE


class Tiling(NamedTuple):
    side: int
    """The longest that a tile's sides may be."""
    overlap: int
    """An object up to this size is whole in the tile that claims it."""

    def count(self, size: Size) -> int:
        return math.prod(map(self._count, size))

    def tiles(self, size: Size) -> list[Tile]:
        """Row by row. They are as few as can be, and of one size to a pixel."""
        columns, rows = map(self._spans, size)
        return [
            Tile(row, column, (x1, y1, x2, y2), (left, top, right, bottom))
            for row, (y1, y2, top, bottom) in enumerate(rows)
            for column, (x1, x2, left, right) in enumerate(columns)
        ]

    def _count(self, length: int) -> int:
        return max(1, math.ceil((length - self.overlap) / (self.side - self.overlap)))

    def _spans(self, length: int) -> list[tuple[int, int, float, float]]:
        count = self._count(length)
        starts = [(length - self.overlap) * n // count for n in range(count + 1)]
        seams = [-math.inf, *(start + self.overlap / 2 for start in starts[1:-1]), math.inf]
        return [
            (starts[n], starts[n + 1] + self.overlap, seams[n], seams[n + 1]) for n in range(count)
        ]


class _Claims(NamedTuple):
    """One tile's detections of all classes."""

    tile: Tile
    boxes: Floats
    scores: Floats
    classes: Ints
    kept: Mask

    @classmethod
    def of(cls, tile: Tile, parts: Sequence[ScoredBoxes]) -> _Claims:
        boxes, scores = (
            np.concatenate([getattr(x, f) for x in parts]) for f in ("boxes", "scores")
        )
        classes = np.repeat(np.arange(len(parts)), list(map(len, parts)))
        return cls(tile, boxes, scores, classes, np.ones(len(scores), bool))

    def reaching(self, other: _Claims) -> Ints:
        return np.flatnonzero(intersection_over_area(self.boxes, np.array(other.tile.window)))


def merged(found: Mapping[Tile, Detections], classes: Sequence[str]) -> Detections:
    """The boxes that the tiles claim, in the image's pixels. An object on a seam counts once."""
    claims = {tile[:2]: _Claims.of(tile, [own[x] for x in classes]) for tile, own in found.items()}
    for (row, column), (down, across) in itertools.product(
        claims, ((0, 1), (1, -1), (1, 0), (1, 1))
    ):
        if neighbour := claims.get((row + down, column + across)):
            _drop_repeats(claims[row, column], neighbour)
    kept = [
        np.column_stack([x.boxes, x.scores, x.classes])[x.kept] for _, x in sorted(claims.items())
    ]
    table = np.concatenate([np.empty((0, 6)), *kept], dtype=np.float64)
    return {
        label: ScoredBoxes(table[:, :4], table[:, 4])[table[:, 5] == number].best()
        for number, label in enumerate(classes)
    }


def _drop_repeats(first: _Claims, second: _Claims) -> None:
    """Of two boxes on one object, the better stays. One that its tile has cut counts for less."""
    rows, columns = first.reaching(second), second.reaching(first)
    a, b = first.boxes[rows], second.boxes[columns]
    if not len(a) or not len(b):
        return
    cut_a, cut_b, ious = first.tile.cuts(a)[:, None], second.tile.cuts(b), box_iou(a, b)
    shared = intersection_over_area(a[:, None], b[None]) * areas(a)[:, None]
    part = (cut_a & (shared > SAME_PART * areas(a)[:, None])) | (
        cut_b & (shared > SAME_PART * areas(b))
    )
    one_class = first.classes[rows, None] == second.classes[columns]
    same = np.where(one_class, (ious > SAME_IOU) | part, ious > SAME_IOU_ACROSS_CLASSES)
    scores_a, scores_b = first.scores[rows, None], second.scores[columns]
    first_wins = scores_a - _CUT_PENALTY * np.abs(scores_a) * cut_a >= (
        scores_b - _CUT_PENALTY * np.abs(scores_b) * cut_b
    )
    first.kept[rows[(same & ~first_wins).any(axis=1)]] = False
    second.kept[columns[(same & first_wins).any(axis=0)]] = False
