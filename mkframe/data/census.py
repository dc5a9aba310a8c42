"""What the training boxes are like, for the options that follow from them."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

import numpy as np

from mkframe.data.annotations import Record, boxes_of
from mkframe.ops.arrays import Floats
from mkframe.ops.boxes import areas

SMALL_BOX = 32
FINDABLE_BOX = 12
IMAGE_SIZES = (256, 896)
DETAILED_SIZE = 480
"""Larger images are not scaled below this, since a small mark may decide an object's class."""


@dataclass(frozen=True)
class Census:
    """Statistics of the training boxes, from which a step chooses its options."""

    images: int
    """A recipe that flips counts their mirror images too."""
    sides: Floats
    """(objects,) the root of each box's area, as a share of its image's long side."""
    weights: Floats
    """(objects,) larger for a rarer class, so that a common one cannot hide its size."""
    objects_in_image: int
    """The number of objects that only one image in fifty exceeds."""
    objects_of_class: int
    """The same for the objects of any one class, among the images that hold it."""
    image_size: int
    """The long side that suits the boxes, or the one that the recipe states."""
    pixels: Floats = field(default_factory=lambda: np.empty(0))
    """(objects,) `sides` in the images' own pixels."""

    @classmethod
    def of(
        cls, records: Sequence[Record], classes: Collection[str], small_box: int = SMALL_BOX
    ) -> Census:
        sides, totals, of_class = [np.empty(0)], [0], [0]
        labels: list[str] = []
        lengths: list[int] = []
        for record in records:
            objects = [x for x in record.objects or () if x.label in classes and not x.difficult]
            if objects and record.size:
                sides.append(np.sqrt(areas(boxes_of(objects))) / max(record.size))
                labels += [item.label for item in objects]
                lengths += [max(record.size)] * len(objects)
                totals.append(len(objects))
                of_class.append(max(Counter(item.label for item in objects).values()))
        in_image, in_class = (
            int(np.quantile(counts, 0.98, method="higher")) for counts in (totals, of_class)
        )
        counts = Counter(labels)
        weights = np.array([counts[label] ** -0.5 for label in labels])
        every = np.concatenate(sides)
        typical = np.median([max(record.size) for record in records if record.size] or 0)
        least = 32 * int(min(typical, DETAILED_SIZE) // 32)
        size = max(_image_size(every, weights, small_box), least)
        return cls(len(records), every, weights, in_image, in_class, size, every * lengths)

    def small(self, sides: Floats) -> float:
        """Of one length for each object, the one that nine in ten exceed."""
        return _small(sides, self.weights)

    def share_too_small(self, zoom: float | None = None) -> float:
        """The share of the boxes that are too small to find: in whole images, or at a zoom."""
        sides = self.pixels * zoom if zoom else self.sides * self.image_size
        return np.count_nonzero(sides < FINDABLE_BOX) / max(len(sides), 1)


def _image_size(sides: Floats, weights: Floats, small_box: int) -> int:
    """It gives nine boxes in ten a side of `small_box` pixels or more, if it can."""
    if not len(sides):
        return IMAGE_SIZES[0]
    return int(np.clip(32 * np.ceil(small_box / _small(sides, weights) / 32), *IMAGE_SIZES))


def _small(sides: Floats, weights: Floats) -> float:
    return float(np.quantile(sides, 0.1, method="inverted_cdf", weights=weights))
