"""Detections on disk: the VOC devkit's files, which count from 1, and our JSON lines."""

import functools
import json
import re
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path, PureWindowsPath
from typing import Any, TypeVar
from urllib.parse import quote, unquote

import numpy as np

from mkframe.data.annotations import Split
from mkframe.errors import MkframeError
from mkframe.evaluation.matching import Found
from mkframe.work.statefile import replacing

T = TypeVar("T")

_FROM_ONE = np.array([1, 1, 0, 0])
_MISTAKES = (ValueError, LookupError, TypeError, RecursionError, OverflowError)


def write_voc_files(found: Mapping[str, Found], split: Split, folder: Path) -> None:
    """One file for each class. Files of the same split from an earlier run are removed."""
    prefix = f"comp3_det_{quote(split.name, safe='')}_"
    paths = {folder / f"{prefix}{quote(label, safe='')}.txt": label for label in found}
    for path, label in paths.items():
        rows = np.column_stack([found[label].scores, found[label].boxes + _FROM_ONE]).tolist()
        lines = [
            "{} {:.9g} {:.9g} {:.9g} {:.9g} {:.9g}\n".format(split.records[image].id, *row)
            for image, row in zip(found[label].images.tolist(), rows, strict=True)
        ]
        with replacing(path) as partial:
            partial.write_text("".join(lines), "utf-8")
    for path in folder.iterdir():
        if path.name.startswith(prefix) and path.suffix == ".txt" and path not in paths:
            path.unlink()


def json_line(image: Path, label: str, score: float, box: tuple[float, ...]) -> str:
    rounded = [round(value, 2) for value in box]
    return json.dumps(
        {"image": str(image), "label": label, "score": round(score, 6), "box": rounded}
    )


def split_of_files(path: Path) -> str | None:
    """The split that VOC files name, if they all name one."""
    matches = [re.match(r"comp\d+_det_([^_]+)_", file.name) for file in _voc_files(path)]
    named = {unquote(match[1]) for match in matches if match}
    return named.pop() if len(named) == 1 else None


def read_detections(path: Path, split: Split) -> dict[str, Found]:
    """Detections by the class names in the files: a folder of VOC files, one, or JSON lines."""
    if not path.exists():
        raise MkframeError(f"{path} does not exist.")
    place_of = _image_finder(split)
    if path.is_file() and path.suffix.lower() != ".txt":
        return _read_json_lines(path, place_of)
    files = _voc_files(path)
    own = [file for file in files if f"_det_{quote(split.name, safe='')}_" in file.name]
    found = {}
    for file in own or files:
        pattern = rf"^comp\d+_(?:.*?_)?det_(?:{re.escape(quote(split.name, safe=''))}|[^_]+)_"
        label = unquote(re.sub(pattern, "", file.stem))
        if label in found:
            raise MkframeError(f"{path} has two files for the class '{label}'. Remove one.")
        found[label] = _read_voc_file(file, place_of)
    if not found:
        raise MkframeError(
            f"{path} holds neither a model nor files such as comp3_det_test_car.txt."
        )
    return found


def _voc_files(path: Path) -> list[Path]:
    return [path] if path.is_file() else sorted(path.glob("[!.]*.[tT][xX][tT]"))


def _image_finder(split: Split) -> Callable[[str], int]:
    places = {record.id: place for place, record in enumerate(split.records)}

    @functools.cache
    def place_of(name: str) -> int:
        stem = name if name in places else PureWindowsPath(name).stem  # with either kind of slash
        if stem not in places:
            raise ValueError(f"the split '{split.name}' has no image '{name}'; see --split")
        return places[stem]

    return place_of


def _parsed(path: Path, parse: Callable[[Sequence[str]], T], form: str) -> T:
    """Parse all lines at once. Only if that fails are they tried one by one, to name the line."""
    try:
        lines = [line.strip() for line in path.read_text("utf-8-sig").split("\n")]
    except UnicodeDecodeError as error:
        raise MkframeError(f"{path} is not text in UTF-8. Save it as that.") from error
    try:
        return parse(list(filter(None, lines)))
    except _MISTAKES:
        for number, line in enumerate(lines, 1):
            try:
                parse([line] if line else [])
            except _MISTAKES as error:
                cause = f"{error} is missing" if isinstance(error, KeyError) else error
                raise MkframeError(
                    f"{path}, line {number}: {cause}. A line reads: {form}"
                ) from error
        raise


def _found(rows: Sequence[Sequence[Any]], place_of: Callable[[str], int]) -> Found:
    """From rows of an image's name, a score and a box, whose corners may be in any order."""
    if wrong := set(map(len, rows)) - {6}:
        raise ValueError(f"it has {wrong.pop()} values, not 6")
    names, *columns = zip(*rows, strict=True) if rows else [()] * 6
    numbers = np.array([list(map(float, column)) for column in columns]).T
    if not np.isfinite(numbers).all():
        raise ValueError("a number is not finite")
    first, second = numbers[:, 1:3], numbers[:, 3:]
    boxes = np.hstack([np.minimum(first, second), np.maximum(first, second)])
    return Found(np.array(list(map(place_of, names)), np.intp), numbers[:, 0], boxes)


def _read_voc_file(path: Path, place_of: Callable[[str], int]) -> Found:
    def parse(lines: Sequence[str]) -> Found:
        return _found([line.rsplit(None, 5) for line in lines], place_of)  # a name may hold spaces

    found = _parsed(path, parse, "IMAGE SCORE X1 Y1 X2 Y2")
    return Found(found.images, found.scores, found.boxes - _FROM_ONE)


def _read_json_lines(path: Path, place_of: Callable[[str], int]) -> dict[str, Found]:
    def parse(lines: Sequence[str]) -> dict[str, Found]:
        rows = defaultdict(list)
        for item in map(json.loads, lines):
            if not isinstance(item, dict) or not isinstance(item["box"], list):
                raise ValueError("it is not an object with a list as its box")
            rows[str(item["label"])].append((str(item["image"]), item["score"], *item["box"]))
        return {label: _found(table, place_of) for label, table in rows.items()}

    form = '{"image": "a.jpg", "label": "car", "score": 0.9, "box": [x1, y1, x2, y2]}'
    return _parsed(path, parse, form)
