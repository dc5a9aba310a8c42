"""YOLO's predictions: a file for each image, whose rows are a label's with a score at the end."""

import dataclasses
from pathlib import Path

import numpy as np

from mkframe.data.files import read_text
from mkframe.data.results.listing import Listing, parsed, short, text_files, text_rows
from mkframe.errors import MkframeError
from mkframe.ops.arrays import Floats

_NAMES = "classes.txt"
_ROW = "CLASS X Y WIDTH HEIGHT SCORE, in fractions, as `save_txt=True save_conf=True` writes"
_LARGEST_FRACTION = 1.5


def is_yolo(path: Path) -> bool:
    """VOC's corners count from 1, so they are never all fractions."""
    rows = (" ".join(words).split() for _, _, words in text_rows(_files(_labels(path))))
    try:
        label, *numbers = (float(word.replace(",", ".")) for word in next(rows))
    except StopIteration, ValueError:
        return False
    return label.is_integer() and len(numbers) > 3 and max(numbers[:4]) <= _LARGEST_FRACTION


def read(path: Path) -> Listing:
    """A folder of files, a folder that has it as `labels`, or one file."""
    path = _labels(path)
    folder, files = path if path.is_dir() else path.parent, _files(path)
    lines = list(text_rows(files))
    names = {x: x.relative_to(folder).with_suffix("").as_posix() for x in files}

    def place(row: int) -> str:
        return f"{lines[row][0]}, line {lines[row][1]}"

    def as_row(line: tuple[Path, int, list[str]]) -> tuple[object, ...]:
        if (count := len(" ".join(line[2]).split())) != 6:
            raise ValueError("it has no score" if count == 5 else f"it has {count} values")
        label, x, y, width, height, score = (float(word.replace(",", ".")) for word in line[2])
        if not label.is_integer() or max(x, y, width, height) > _LARGEST_FRACTION:
            raise ValueError("its class is no whole number, or its box is in pixels")
        corners = x - width / 2, y - height / 2, x + width / 2, y + height / 2
        return names[line[0]], int(label), score, *corners

    def rewritten(scores: Floats, out: Path) -> dict[Path, str]:
        texts: dict[Path, list[str]] = {file: [] for file in files}
        for (file, _, words), score in zip(lines, scores.tolist(), strict=True):
            texts[file].append(f"{' '.join(words[:5])} {short(score)}\n")
        return {out / file.relative_to(folder): "".join(text) for file, text in texts.items()}

    listing = Listing(
        "yolo", files, *parsed(lines, as_row, place, _ROW), place, rewritten, classes_by_id=True
    )
    if not (folder / _NAMES).is_file():
        return listing
    classes = read_text(folder / _NAMES).rstrip().splitlines()
    numbers = np.array(listing.labels, int)
    if (unnamed := (numbers < 0) | (numbers >= len(classes))).any():
        raise MkframeError(f"{place(int(unnamed.argmax()))}: {_NAMES} has no name for its class.")
    return dataclasses.replace(listing, labels=[classes[n] for n in numbers], classes_by_id=False)


def _labels(path: Path) -> Path:
    return path / "labels" if (path / "labels").is_dir() and not text_files(path) else path


def _files(path: Path) -> list[Path]:
    return [file for file in text_files(path, "**/") if file.name != _NAMES]
