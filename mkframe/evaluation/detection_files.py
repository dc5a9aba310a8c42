"""Detections on disk: the VOC devkit's files, which count from 1, and our JSON lines."""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Mapping
from pathlib import Path, PureWindowsPath
from urllib.parse import quote, unquote

import numpy as np

from mkframe.data.annotations import Split
from mkframe.errors import MkframeError
from mkframe.evaluation.matching import Found
from mkframe.work.statefile import replacing

_FROM_ONE = np.array([1, 1, 0, 0])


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
    named = {re.match(r"comp\d+_det_([^_]+)_|", file.name)[1] for file in _voc_files(path)}  # type: ignore[index]
    name = named.pop() if len(named) == 1 else None
    return name and unquote(name)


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

    def place_of(name: str) -> int:
        if name not in places:
            stem = PureWindowsPath(name).stem  # it understands both kinds of slash
            if stem not in places:
                raise ValueError(f"the split '{split.name}' has no image '{name}'; see --split")
            places[name] = places[stem]
        return places[name]

    return place_of


def _read_rows(path: Path, parse: Callable[[str], None], form: str) -> None:
    try:
        lines = path.read_text("utf-8-sig").split("\n")
    except UnicodeDecodeError as error:
        raise MkframeError(f"{path} is not text in UTF-8. Save it as that.") from error
    for number, line in enumerate(lines, 1):
        try:
            if line and not line.isspace():
                parse(line)
        except (ValueError, LookupError, TypeError, RecursionError, OverflowError) as error:
            cause = f"{error} is missing" if isinstance(error, KeyError) else error
            raise MkframeError(f"{path}, line {number}: {cause}. A line reads: {form}") from error


def _row(image: int, score: float, x1: float, y1: float, x2: float, y2: float) -> tuple[float, ...]:
    if not abs(score + x1 + y1 + x2 + y2) < 1e300:
        raise ValueError("a number is not finite")
    return image, score, x1, y1, x2, y2


def _sorted_corners(rows: list[tuple[float, ...]]) -> Found:
    found = Found.from_rows(rows)
    return Found(
        found.images, found.scores, np.sort(found.boxes.reshape(-1, 2, 2), axis=1).reshape(-1, 4)
    )


def _read_voc_file(path: Path, place_of: Callable[[str], int]) -> Found:
    rows = []

    def parse(line: str) -> None:
        fields = line.strip().rsplit(None, 5)
        if len(fields) != 6:
            raise ValueError(f"it has {len(fields)} values, not 6")
        rows.append(_row(place_of(fields[0]), *map(float, fields[1:])))

    _read_rows(path, parse, "IMAGE SCORE X1 Y1 X2 Y2")
    found = _sorted_corners(rows)
    return Found(found.images, found.scores, found.boxes - _FROM_ONE)


def _read_json_lines(path: Path, place_of: Callable[[str], int]) -> dict[str, Found]:
    rows = defaultdict(list)

    def parse(line: str) -> None:
        item = json.loads(line)
        if not isinstance(item, dict) or len(item["box"]) != 4:
            raise ValueError("it is not an object with a box of four numbers")
        numbers = map(float, (item["score"], *item["box"]))
        rows[str(item["label"])].append(_row(place_of(str(item["image"])), *numbers))

    _read_rows(
        path, parse, '{"image": "a.jpg", "label": "car", "score": 0.9, "box": [x1, y1, x2, y2]}'
    )
    return {label: _sorted_corners(table) for label, table in rows.items()}
