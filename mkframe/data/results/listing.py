"""Detections as a file lists them, whatever its format."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from mkframe.data.files import LARGE_FILE, read_text
from mkframe.data.images import file_and_page, page_path
from mkframe.errors import MkframeError
from mkframe.ops.arrays import Floats

type Box = tuple[float, float, float, float]
type Results = Iterable[tuple[Path, Sequence[tuple[str, float, Box]]]]
"""What the writers take: each image's file, with its labels, scores and boxes."""
type Times = Mapping[Path, float]
"""In seconds, of the frames of videos."""

MISTAKES = (ValueError, LookupError, TypeError, RecursionError, OverflowError)
FROM_ONE = np.array([1, 1, 0, 0])
"""Added to a box, it gives VOC's corners, which count from 1."""
LARGEST_NUMBER = 1e15


@dataclass(frozen=True)
class Listing:
    form: str
    """The format's name. In `yolo`, the boxes are fractions of the image."""
    files: Sequence[Path]
    images: Sequence[str]
    labels: Sequence[str]
    scores: Floats
    boxes: Floats
    place: Callable[[int], str]
    """The file and the line of a row, for messages."""
    rewritten: Callable[[Floats, Path], dict[Path, str]]
    """The same files at another path, with other scores and nothing else changed."""
    images_by_id: bool = False
    classes_by_id: bool = False


def text_files(path: Path, below: str = "") -> list[Path]:
    return sorted(path.glob(f"{below}[!.]*.[tT][xX][tT]")) if path.is_dir() else [path]


def text_rows(files: Iterable[Path]) -> Iterator[tuple[Path, int, list[str]]]:
    """Each line's file, number and six words. The first, an image's name, may hold spaces."""
    for file in files:
        for number, line in enumerate(read_text(file, LARGE_FILE).splitlines(), 1):
            if words := line.strip().rsplit(None, 5):
                yield file, number, words


def source_columns(path: Path, times: Times | None) -> dict[str, Any]:
    """The `image` of a row and, in a stack or a video, its `frame` from 0 and its `time`."""
    file, page = file_and_page(path)
    columns: dict[str, Any] = {"image": str(file)} | ({"frame": page - 1} if page else {})
    return columns | ({"time": times[path]} if times and path in times else {})


def source_name(image: str, frame: Any) -> str:
    """The name of the image or page that those columns stand for."""
    return image if frame in (None, "") else str(page_path(Path(image), int(frame) + 1))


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
