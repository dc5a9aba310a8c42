"""The VOC devkit's results: a file for each class, whose boxes count from 1."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from urllib.parse import quote, unquote

import numpy as np

from mkframe.data.image_search import short_names
from mkframe.data.results.found import Found
from mkframe.data.results.listing import (
    FROM_ONE,
    Listing,
    Results,
    parsed,
    short,
    text_files,
    text_rows,
)
from mkframe.errors import MkframeError
from mkframe.ops.arrays import Floats
from mkframe.runtime.folders import is_stream


def file_name(split: str, label: str) -> str:
    """Letters of any script stay as they are, since their escapes would make a name too long."""
    label = "".join(c if c.isalnum() else quote(c, safe="") for c in label)
    return f"comp3_det_{quote(split, safe='')}_{label}.txt"


def as_files(found: Mapping[str, Found], ids: Sequence[str], split: str) -> dict[str, str]:
    """The text of each class's file, by its name. `ids` names the images."""
    files = {}
    for label, own in found.items():
        rows = np.column_stack([own.scores, own.boxes + FROM_ONE]).tolist()
        files[file_name(split, label)] = "".join(
            "{} {:.9g} {:.9g} {:.9g} {:.9g} {:.9g}\n".format(ids[image], *row)
            for image, row in zip(own.images.tolist(), rows, strict=True)
        )
    return files


def results_as_files(results: Results, classes: Sequence[str]) -> dict[str, str]:
    paths, rows = [], defaultdict(list)
    for place, (path, detections) in enumerate(results):
        paths.append(path)
        for label, score, box in detections:
            rows[label].append((place, score, *box))
    ids = list(short_names(paths).values())
    return as_files({label: Found.from_rows(rows[label]) for label in classes}, ids, "test")


def split_of_files(path: Path) -> str | None:
    """The split that VOC files name, if they all name one."""
    matches = [re.match(r"comp\d+_det_([^_]+)_", file.name) for file in text_files(path)]
    named = {unquote(match[1]) for match in matches if match}
    return named.pop() if len(named) == 1 else None


def read(path: Path, split: str) -> Listing:
    """A folder of files, or one. Of a folder's files, those that name `split` are preferred."""
    files, quoted = text_files(path), quote(split, safe="")
    files = [file for file in files if f"_det_{quoted}_" in file.name] or files
    pattern = rf"^comp\d+_(?:.*?_)?det_(?:{re.escape(quoted)}|[^_]+)_"
    labels = {file: unquote(re.sub(pattern, "", file.stem)) for file in files}
    if not files:
        raise MkframeError(
            f"{path} holds neither a model nor YOLO's predictions, nor files such as "
            "comp3_det_test_car.txt."
        )
    if repeated := [label for label, count in Counter(labels.values()).items() if count > 1]:
        raise MkframeError(f"{path} has two files for the class '{repeated[0]}'. Remove one.")
    lines = list(text_rows(files))

    def place(row: int) -> str:
        return f"{lines[row][0]}, line {lines[row][1]}"

    def rewritten(scores: Floats, out: Path) -> dict[Path, str]:
        texts: dict[Path, list[str]] = {file: [] for file in files}
        for (file, _, (image, _, *box)), score in zip(lines, scores.tolist(), strict=True):
            texts[file].append(f"{image} {short(score)} {' '.join(box)}\n")
        one_file = path.is_file() and (out.suffix.lower() == ".txt" or is_stream(out))
        return {out if one_file else out / x.name: "".join(text) for x, text in texts.items()}

    images, names, scores, boxes = parsed(
        lines, lambda x: (x[2][0], labels[x[0]], *x[2][1:]), place, "IMAGE SCORE X1 Y1 X2 Y2"
    )
    return Listing("voc", files, images, names, scores, boxes - FROM_ONE, place, rewritten)
