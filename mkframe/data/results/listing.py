"""Detections as a file lists them, whatever its format, and their place in a data set."""

import functools
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from mkframe.data.annotations import Split
from mkframe.data.images import is_image_name
from mkframe.data.repairs import class_key
from mkframe.data.results.found import Found
from mkframe.errors import MkframeError, did_you_mean
from mkframe.ops.arrays import Floats, Ints

Box: TypeAlias = tuple[float, float, float, float]
Results: TypeAlias = Iterable[tuple[Path, Sequence[tuple[str, float, Box]]]]
"""What the writers take: each image's file, with its labels, scores and boxes."""

MISTAKES = (ValueError, LookupError, TypeError, RecursionError, OverflowError)
FROM_ONE = np.array([1, 1, 0, 0])
"""Added to a box, it gives VOC's corners, which count from 1."""
LARGEST_NUMBER = 1e15


@dataclass(frozen=True)
class Listing:
    images: Sequence[str]
    labels: Sequence[str]
    scores: Floats
    boxes: Floats
    place: Callable[[int], str]
    """The file and the line of a row, for messages."""
    rewrite: Callable[[Floats, Path], None]
    """Write the same files at a path, with other scores and nothing else changed."""
    by_id: bool = False
    """Whether images and labels are COCO's ids."""

    def image_places(self, split: Split) -> Ints:
        """Each row's image in the split; −1 if it is not there."""
        return np.array(list(map(image_finder(split, by_id=self.by_id), self.images)), np.intp)

    def rows_by_class(
        self, classes: Iterable[str], ids: Mapping[str, int | str]
    ) -> dict[str, Ints]:
        """The rows of each class that has any, under the spelling of `classes`."""
        if self.by_id:
            known = {class_key(str(number)): label for label, number in ids.items()}
        else:
            known = {class_key(label): label for label in classes}
        names: dict[str, int] = {}
        numbers = np.array([names.setdefault(label, len(names)) for label in self.labels], np.intp)
        for name in names:
            if class_key(name) not in known:
                what = "category id" if self.by_id else "class"
                raise MkframeError(
                    f"{self.place(self.labels.index(name))}: the data has no {what} '{name}'. "
                    + did_you_mean(name, known if self.by_id else known.values())
                )
        spelled = np.array([known[class_key(name)] for name in names], object)
        return {x: np.flatnonzero((spelled == x)[numbers]) for x in sorted(set(spelled))}

    def found(self, split: Split, rows: Mapping[str, Ints]) -> dict[str, Found]:
        places = self.image_places(split)
        if (places < 0).any():
            row = int(places.argmin())
            raise MkframeError(
                f"{self.place(row)}: the split '{split.name}' has no image '{self.images[row]}'. "
                "Name the right one with --split."
            )
        every = Found(places, self.scores, self.boxes)
        return {label: every[own] for label, own in rows.items()}


def image_finder(split: Split, *, by_id: bool = False) -> Callable[[str], int]:
    """Gives an image's place in the split, or −1, from its id or from a path that ends in it."""
    places = {record.id: place for place, record in enumerate(split.records)}
    ids = {str(image_id(split, name)): place for name, place in places.items() if by_id}

    @functools.cache
    def place_of(name: str) -> int:
        if name in ids or name in places:
            return ids.get(name, places.get(name, -1))
        *folders, last = re.split(r"[\\/]", name)
        parts = [*folders, Path(last).stem if is_image_name(Path(last)) else last]
        endings = ("/".join(parts[start:]) for start in range(len(parts)))
        return next((places[ending] for ending in endings if ending in places), -1)

    return place_of


def image_id(split: Split | None, name: str) -> int | str:
    """What COCO results call an image: the data's id, or its name, as a number if it is one."""
    if split and name in split.image_ids:
        return split.image_ids[name]
    return int(name) if re.fullmatch(r"[0-9]{1,12}(_[0-9]{1,12})?", name) else name


def short(score: float) -> float:
    """A 32-bit score with no more digits than tell it from its neighbours; any other as it is."""
    return float(str(np.float32(score))) if float(np.float32(score)) == score else score


def parsed(
    items: Sequence[Any],
    as_row: Callable[[Any], Sequence[Any]],
    place: Callable[[int], str],
    form: str,
) -> tuple[list[str], list[str], Floats, Floats]:
    """Images, labels, scores and boxes, from items that give rows of those seven values.

    All are parsed at once. Only if that fails are they tried one by one, to name the place.
    """
    try:
        return _columns(list(map(as_row, items)))
    except MISTAKES:
        for number, item in enumerate(items):
            try:
                _columns([as_row(item)])
            except MISTAKES as error:
                cause = f"{error} is missing" if isinstance(error, KeyError) else str(error)[:200]
                raise MkframeError(f"{place(number)}: {cause}. It should read: {form}") from error
        raise


def _columns(rows: Sequence[Sequence[Any]]) -> tuple[list[str], list[str], Floats, Floats]:
    if wrong := set(map(len, rows)) - {7}:
        raise ValueError(f"it has {wrong.pop() - 1} values, not 6")
    images, labels, *columns = zip(*rows, strict=True) if rows else [()] * 7
    numbers = np.array([list(map(float, column)) for column in columns]).T
    if not (np.abs(numbers) < LARGEST_NUMBER).all():
        raise ValueError("a number is not finite, or absurdly large")
    first, second = numbers[:, 1:3], numbers[:, 3:]
    boxes = np.hstack([np.minimum(first, second), np.maximum(first, second)])
    return list(map(str, images)), list(map(str, labels)), numbers[:, 0], boxes
