"""YOLO: a text file for each image, whose rows are a class's number and fractions of the image."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from mkframe.api import WHOLE, DataSet, MkframeError, Object, Record, Split
from mkframe.data import read_text
from mkframe.errors import abridged
from mkframe_builtins.datasets import kitti
from mkframe_builtins.datasets.numbers import FRACTIONS, number
from mkframe_builtins.datasets.outlines import around_points, from_centre
from mkframe_builtins.datasets.per_image import Layout, listings
from mkframe_builtins.datasets.tree import Tree, folder_of, split_of, stem
from mkframe_builtins.datasets.yolo_backgrounds import backgrounds, outlying_images
from mkframe_builtins.datasets.yolo_config import ClassNames, Config

_VALUE = r"[ \t]+[-+]?[\d.,][\d.,eE+-]*"
_ROW = re.compile(rf"^\s*\d+(\.0*)?({_VALUE}){{4}}")
_SCORED_ROW = re.compile(rf"^\s*\d+({_VALUE}){{5}}[ \t]*([\r\n]|$)")
_OTHER_FORMAT = re.compile(f"{kitti.ROW}|PASCAL Annotation")


class _Row(NamedTuple):
    label: str
    values: list[float]


class Yolo(DataSet):
    """YOLO labels, whose classes are named in `data.yaml` or `classes.txt`."""

    name = "yolo"

    def splits(self) -> list[str]:
        found = self._find()
        return found[0].splits() if found else []

    def read(self) -> Split:
        found = self._find()
        if found is None:
            raise MkframeError(f"{self.path} holds no YOLO labels beside images of the same name.")
        layout, config = found
        root, split, names = layout.tree.root, self.split or WHOLE, ClassNames(config)
        items, stated = layout.items(split), "kpt_shape" in config.content
        rows = {x: _rows(root / x, names.of(folder_of(x)), stated) for _, x, _ in items if x}
        keypoints = _are_keypoints([row.values for own in rows.values() for row in own])
        negatives, records = backgrounds(items), []
        for name, file, image in items:
            objects: tuple[Object, ...] | None = () if image in negatives else None
            if file:
                objects = tuple(_object(row, keypoints) for row in rows[file])
            path = root / image if image else None
            records.append(Record(name if image else file or name, path, objects, relative=True))
        repairs = {
            "images without a label file taken as backgrounds": [
                x.id for x in items if x.image in negatives
            ],
            "files read as boxes with keypoints, though no kpt_shape says so": [
                x for x, own in rows.items() if own and keypoints
            ],
        }
        lists = [root / x for x in names.files] + ([config.file] if config.file else [])
        return Split(
            split,
            root,
            tuple(records),
            repairs={kind: own for kind, own in repairs.items() if own},
            class_ids={label: index for index, label in names.common.items()},
            files=(*lists, *layout.files(items)),
        )

    def _find(self) -> tuple[Layout, Config] | None:
        if self.path is None or (self.path.is_file() and self.path.suffix not in (".yaml", ".yml")):
            return None
        config = Config.at(self.path)
        tree = config.tree
        labels = _label_files(tree, named=bool(config.file or tree.files("classes.txt", ".names")))
        if config.file and not config.places:
            _refuse_neighbours(config, labels)
        if not labels:
            return None
        places = config.places or listings(tree)
        return Layout(tree, labels, places, bool(config.places), outlying_images(tree)), config


def _label_files(tree: Tree, named: bool) -> list[str]:
    """Where classes are `named`, rows that are amiss are taken too, to be refused by line."""
    found: list[str] = []
    predictions: list[str] = []
    for files in tree.by_folder(".txt"):
        paired = [file for file in files if stem(file).casefold() in tree.images]
        if tree.shows(paired, _OTHER_FORMAT):
            continue
        shown = tree.shows(paired, _ROW)
        own = paired if shown or named else []
        if shown or "labels/" in files[0]:  # those whose image is missing, to be reported
            own = own + [x for x in sorted({*files} - {*paired}) if _ROW.match(tree.start(x))]
        first = next((x for x in own if tree.start(x).strip()), None)
        (predictions if first and tree.shows([first], _SCORED_ROW) else found).extend(own)
    return found or predictions


def _refuse_neighbours(config: Config, labels: Sequence[str]) -> None:
    """Where `data.yaml` leads nowhere, only the usual folders beside it can be what it means."""
    base, tops = config.content.get("path"), {x.partition("/")[0] for x in labels if "/" in x}
    meant = re.split(r"[\\/]", f"{base}/{config.content.get('train')}")
    others = [x for x in tops if not (split_of(x) or x in meant or re.search("(?i)label|imag", x))]
    if config.content.get("train") and base not in (None, ".", "./") and others:
        raise MkframeError(
            f"{config.file} says that the data is in {base}, where its `train` is not found. "
            f"Correct `path` or `train`. The labels beside it are in: {abridged(sorted(others))}."
        )


def _rows(path: Path, names: Mapping[int, str], keypoints: bool) -> list[_Row]:
    rows = []
    for place, line in enumerate(read_text(path).splitlines(), 1):
        if words := line.replace(",", ".").split():
            try:
                rows.append(_row(words[:5] if keypoints else words, names))
            except ValueError as error:
                raise MkframeError(f"{path}, line {place}: {error}.") from error
    return rows


def _row(words: list[str], names: Mapping[int, str]) -> _Row:
    index, *values = (number(word, "a value") for word in words)
    # Keypoints with their visibility, of 0, 1 or 2
    if len(values) > 4 and len(values) % 3 == 1 and {*values[6::3]} <= {0, 1, 2}:
        values = values[:4] if len(values) % 2 or 2 in values[6::3] else values
    if len(values) < 4 or len(values) % 2:
        raise ValueError(
            f"it has {len(words)} values. A row is CLASS X Y WIDTH HEIGHT, or a class and the "
            "points of a polygon, with spaces between. Keypoints need `kpt_shape` in data.yaml"
        )
    if not index.is_integer() or int(index) not in names:
        raise ValueError(
            f"the class {words[0]} has no name. Add one to `names` in data.yaml, or to classes.txt"
        )
    if min(values) < FRACTIONS[0] or max(values) > FRACTIONS[1]:
        raise ValueError(
            f"{max(values, key=abs):g} is no fraction of the image. Divide pixels by the image's "
            "width and height"
        )
    return _Row(names[int(index)], values)


def _are_keypoints(rows: Sequence[list[float]]) -> bool:
    """Long rows look like polygons. They are a box and its keypoints if that reading holds the
    points of every row, while the width and height, read as a point, stray in some."""

    def holds(row: list[float], points: list[float]) -> bool:
        box = from_centre(*row[:4])
        return all(box[n % 2] - 0.02 <= x <= box[n % 2 + 2] + 0.02 for n, x in enumerate(points))

    def is_posed(row: list[float]) -> bool:
        step = 3 if len(row) % 3 == 1 and {*row[6::3]} <= {0, 1} else 2
        points = [row[n : n + 2] for n in range(4, len(row), step)]
        inside = all(-0.02 <= x <= 1.02 for x in from_centre(*row[:4]))
        return inside and all(holds(row, point) for point in points if any(point))

    long = [row for row in rows if len(row) > 4]
    return (
        len(set(map(len, long))) == 1
        and all(map(is_posed, long))
        and not all(holds(row, row[2:4]) for row in long)
    )


def _object(row: _Row, keypoints: bool) -> Object:
    if keypoints or len(row.values) == 4:
        return Object(row.label, from_centre(*row.values[:4]))
    return Object(row.label, around_points(zip(row.values[::2], row.values[1::2], strict=True)))
