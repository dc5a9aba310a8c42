"""What a data set reads: images and the objects in them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mkframe.ops.arrays import Floats, Mask
from mkframe.ops.boxes import intersection_over_area

WHOLE = "all"
"""The split that holds every image of a data set."""


class Object(NamedTuple):
    """A labelled box. A `difficult` one counts neither as a hit nor as a miss."""

    label: str
    box: tuple[float, float, float, float]
    difficult: bool = False
    truncated: bool = False
    crowd: bool = False
    """A region of many objects. It is `difficult` too, and so is whatever lies mostly inside it."""


def boxes_of(objects: Sequence[Object], label: str | None = None) -> Floats:
    """The (n, 4) boxes of all the objects, or of one class's."""
    boxes = [item.box for item in objects if label in (None, item.label)]
    return np.array(boxes, dtype=np.float64).reshape(-1, 4)


def in_crowd(boxes: Floats, objects: Sequence[Object], label: str | None = None) -> Mask:
    """Which of (n, 4) boxes lie mostly inside a crowd of any class, or of one."""
    crowds = boxes_of([item for item in objects if item.crowd], label)
    if not len(crowds):
        return np.zeros(len(boxes), bool)
    return intersection_over_area(boxes[:, None], crowds[None]).max(axis=1) >= 0.5


@dataclass(frozen=True)
class Record:
    """One image of a split. Readers fill the fields up to `partial`, and the engine the others."""

    id: str
    path: Path | None
    """The image file, if it was found."""
    objects: tuple[Object, ...] | None
    """None if the image has no annotation; empty if it is known to hold no object."""
    size: tuple[int, int] | None = None
    """(width, height): as the annotation states it, until the image itself is read."""
    relative: bool = False
    """Whether the boxes are fractions of the image's size, until the image itself is read."""
    partial: bool = False
    """Whether some of its objects may have no box."""
    digest: str = ""
    group: str = ""
    """Near-duplicates share it, and so stay together in splits and folds."""


@dataclass(frozen=True)
class Split:
    """The images of one split of a data set."""

    name: str
    source: Path
    records: tuple[Record, ...]
    metric: str = "area"
    """The AP that this data is scored by: `11-point` or `area`."""
    repairs: dict[str, list[str]] = field(default_factory=dict)
    """What was mended in reading, and in which images."""
    image_ids: Mapping[str, int | str] = field(default_factory=dict)
    """By a record's id, the id that COCO results give it, if the format has one."""
    class_ids: Mapping[str, int | str] = field(default_factory=dict)
    """The same by class. It may hold classes without an object."""
    files: tuple[Path, ...] = ()
    """The annotations and lists that were read, so that those that were not can be named."""
    leaked: tuple[str, ...] = ()
    """Of a test split, the ids of the images that are near-duplicates of training images."""

    @property
    def classes(self) -> list[str]:
        return sorted({item.label for record in self.records for item in record.objects or ()})

    @property
    def is_annotated(self) -> bool:
        return any(record.objects is not None for record in self.records)
