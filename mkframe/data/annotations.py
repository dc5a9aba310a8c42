"""What a data set reads: images and the objects in them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mkframe.arrays import Floats


class Object(NamedTuple):
    """A labelled box. A `difficult` one counts neither as a hit nor as a miss."""

    label: str
    box: tuple[float, float, float, float]
    difficult: bool = False
    truncated: bool = False


def boxes_of(objects: Sequence[Object], label: str | None = None) -> Floats:
    """The (n, 4) boxes of all the objects, or of one class's."""
    boxes = [item.box for item in objects if label in (None, item.label)]
    return np.array(boxes, dtype=np.float64).reshape(-1, 4)


@dataclass(frozen=True)
class Record:
    """One image of a split. Readers fill the first four fields, and the engine the others."""

    id: str
    path: Path | None
    """The image file, if it was found."""
    objects: tuple[Object, ...] | None
    """None if the image has no annotation; empty if it is known to hold no object."""
    size: tuple[int, int] | None = None
    """(width, height): as the annotation states it, until the image itself is read."""
    digest: str = ""
    follow_exif: bool = True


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

    @property
    def classes(self) -> list[str]:
        return sorted({item.label for record in self.records for item in record.objects or ()})

    @property
    def is_annotated(self) -> bool:
        return any(record.objects is not None for record in self.records)
