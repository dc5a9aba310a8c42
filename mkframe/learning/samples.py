"""What a network learns from: boxes on, near and away from the objects, with their targets."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from mkframe.data.annotations import Object, boxes_of
from mkframe.learning.hard_negatives import may_be_negative
from mkframe.ops.arrays import Array, Floats, Ints, as_float32
from mkframe.ops.boxes import box_iou
from mkframe.ops.offsets import apply_offsets, box_offsets
from mkframe.runtime.statefile import storable


@storable
@dataclass(frozen=True)
class Samples:
    """The features and targets of n boxes, for training an MLP."""

    CODES_IN_ONE: ClassVar[int] = 16
    """Features have a mean square of about 1, and are kept in steps of one over this."""

    codes: Array
    """(n, length) int8."""
    classes: Ints
    """(n,) the class of the object with which each box has its highest IoU."""
    quality: Floats
    """(n,) how far it counts as that object, from 0 to 1. The rest is background."""
    offsets: Floats
    """(n, 4) to that object."""

    @classmethod
    def of(
        cls,
        boxes: Floats,
        describe: Callable[[Floats], Floats],
        objects: Sequence[Object],
        classes: Sequence[str],
        ramp: tuple[float, float],
    ) -> Samples:
        """A box's quality rises from 0 to 1 between the two IoUs of `ramp`.

        Boxes on an ignored object are left out, as is background that may not be a negative.
        """
        objects = [item for item in objects if item.label in classes]
        # A box that meets no object is nearest to this last one, which it cannot meet.
        targets = np.vstack([boxes_of(objects), (-2, -2, -1, -1)])
        every = box_iou(boxes, targets)
        nearest = every.argmax(axis=1)
        quality = np.interp(every.max(axis=1), ramp, (0, 1))
        difficult = np.array([*(item.difficult for item in objects), False])[nearest]
        kept = np.where(quality > 0, ~difficult, may_be_negative(boxes, objects))
        boxes, nearest, quality = boxes[kept], nearest[kept], quality[kept]
        codes = np.clip(np.rint(describe(boxes) * cls.CODES_IN_ONE), -127, 127).astype(np.int8)
        numbers = np.array([*(classes.index(item.label) for item in objects), 0], np.int32)
        offsets = box_offsets(targets[nearest], boxes) * (quality[:, None] > 0)
        return cls(codes, numbers[nearest], as_float32(quality), offsets)

    @classmethod
    def join(cls, parts: Sequence[Samples]) -> Samples:
        return cls(*map(np.concatenate, zip(*(vars(x).values() for x in parts), strict=True)))

    def __len__(self) -> int:
        return len(self.quality)

    def __getitem__(self, rows: Any) -> Samples:
        return Samples(*(column[rows] for column in vars(self).values()))


def random_boxes(count: int, size: tuple[int, int], rng: np.random.Generator) -> Floats:
    """(count, 4) boxes anywhere in a (width, height), whose sides are at least 15% of its own."""
    sides = rng.uniform(0.15, 1, (count, 2))
    corners = rng.random((count, 2)) * (1 - sides)
    return np.hstack([corners, corners + sides]) * np.tile(size, 2)


def jitter_boxes(
    objects: Sequence[Object],
    count: int,
    spread: float,
    size: tuple[int, int],
    rng: np.random.Generator,
) -> Floats:
    """`count` boxes around the objects, from nearly exact to offsets of about `spread`.

    An image's rarer classes get more of them for each object.
    """
    objects = [item for item in objects if not item.difficult]
    if not objects:
        return np.empty((0, 4), np.float32)
    labels = [item.label for item in objects]
    chances = np.array([labels.count(label) ** -0.5 for label in labels])
    # Evenly spaced draws, so that no object is missed by bad luck.
    draws = (np.arange(count) + rng.random()) / count * chances.sum()
    chosen = np.minimum(np.searchsorted(chances.cumsum(), draws), len(objects) - 1)
    offsets = rng.normal(0, spread, (count, 4)) * rng.uniform(0.15, 1, (count, 1))
    offsets[:, 2:] = offsets[:, 2:] @ [[1.25, 0.5], [0.5, 1.25]]  # sides tend to stretch together
    return apply_offsets(boxes_of(objects)[chosen], offsets, size)
