"""The VOC devkit's results: a file for each class, whose boxes count from 1."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from urllib.parse import quote, unquote

import numpy as np

from mkframe.data.files import LARGE_FILE, read_text
from mkframe.data.results.found import Found
from mkframe.data.results.listing import FROM_ONE, Listing, Results, parsed, short
from mkframe.errors import MkframeError
from mkframe.ops.arrays import Floats
from mkframe.runtime.folders import write_text


def as_files(found: Mapping[str, Found], ids: Sequence[str], split: str) -> dict[str, str]:
    """The text of each class's file, by its name. `ids` names the images."""
    files = {}
    for label, own in found.items():
        rows = np.column_stack([own.scores, own.boxes + FROM_ONE]).tolist()
        files[f"comp3_det_{quote(split, safe='')}_{_in_file_name(label)}.txt"] = "".join(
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
    stems = Counter(path.stem for path in paths)
    ids = [x.stem if stems[x.stem] == 1 else x.as_posix() for x in paths]
    return as_files({label: Found.from_rows(rows[label]) for label in classes}, ids, "test")


def split_of_files(path: Path) -> str | None:
    """The split that VOC files name, if they all name one."""
    matches = [re.match(r"comp\d+_det_([^_]+)_", file.name) for file in _files(path)]
    named = {unquote(match[1]) for match in matches if match}
    return named.pop() if len(named) == 1 else None


def read(path: Path, split: str) -> Listing:
    """A folder of files, or one. Of a folder's files, those that name `split` are preferred."""
    files, quoted = _files(path), quote(split, safe="")
    files = [file for file in files if f"_det_{quoted}_" in file.name] or files
    pattern = rf"^comp\d+_(?:.*?_)?det_(?:{re.escape(quoted)}|[^_]+)_"
    labels = {file: unquote(re.sub(pattern, "", file.stem)) for file in files}
    if not files:
        raise MkframeError(
            f"{path} holds neither a model nor files such as comp3_det_test_car.txt."
        )
    if repeated := [label for label, count in Counter(labels.values()).items() if count > 1]:
        raise MkframeError(f"{path} has two files for the class '{repeated[0]}'. Remove one.")
    lines = [
        (file, label, number, line.strip().rsplit(None, 5))  # an image's name may hold spaces
        for file, label in labels.items()
        for number, line in enumerate(read_text(file, LARGE_FILE).split("\n"), 1)
        if line and not line.isspace()
    ]

    def place(row: int) -> str:
        return f"{lines[row][0]}, line {lines[row][2]}"

    def rewrite(scores: Floats, out: Path) -> None:
        texts: dict[Path, list[str]] = {file: [] for file in files}
        for (file, _, _, (image, _, *box)), score in zip(lines, scores.tolist(), strict=True):
            texts[file].append(f"{image} {short(score)} {' '.join(box)}\n")
        for file, text in texts.items():
            one_file = path.is_file() and out.suffix.lower() == ".txt"
            write_text(out if one_file else out / file.name, "".join(text))

    images, names, scores, boxes = parsed(
        lines, lambda x: (x[3][0], x[1], *x[3][1:]), place, "IMAGE SCORE X1 Y1 X2 Y2"
    )
    return Listing(images, names, scores, boxes - FROM_ONE, place, rewrite)


def _in_file_name(label: str) -> str:
    """Letters of any script stay as they are, since their escapes would make a name too long."""
    return "".join(c if c.isalnum() else quote(c, safe="") for c in label)


def _files(path: Path) -> list[Path]:
    return [path] if path.is_file() else sorted(path.glob("[!.]*.[tT][xX][tT]"))
