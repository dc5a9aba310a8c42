"""A table with a row for each box, as labelling tools and spreadsheets save it."""

import csv
import functools
import math
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from mkframe.api import MkframeError, Object
from mkframe.data import LARGE_FILE, image_size, read_text, with_decimal_point
from mkframe.errors import ImageError
from mkframe_builtins.datasets.csv_columns import (
    MEANINGS,
    SPLIT,
    VOC_CORNERS,
    Columns,
    columns_of,
    header_of,
)
from mkframe_builtins.datasets.numbers import FRACTIONS, flag, from_one, number, stated_size
from mkframe_builtins.datasets.parsing import reading
from mkframe_builtins.datasets.tables import Listed, Table, TableDataSet
from mkframe_builtins.datasets.tree import Tree, split_of
from mkframe_builtins.datasets.via import SHAPE_ATTRIBUTES


class Csv(TableDataSet):
    """CSV with a row for each box: its image, its class and four coordinates."""

    name = "csv"
    suffixes = (".csv", ".tsv")

    def recognises(self, tree: Tree, file: str) -> bool:
        """A table with scores holds detections. Open Images has a confidence of 1 in its own."""
        if self.path != tree.root:  # the user has named it, so what it lacks is said
            return not re.search(SHAPE_ATTRIBUTES, tree.start(file))
        names = _names(tree, file)
        scored = "score" in names or ("confidence" in names and "isgroupof" not in names)
        return bool(names) and not scored

    def names_splits(self, tree: Tree, file: str) -> bool:
        return bool({*SPLIT} & _names(tree, file))

    def table(self, path: Path) -> Table:
        text = read_text(path, LARGE_FILE)
        header = header_of(text)
        columns = columns_of(header.names if header else [], path)
        assert header is not None
        rows = {n: dict(zip(header.names, x, strict=True)) for n, x in header.rows(text, path)}
        cells = {line: _box_cells(columns, row) for line, row in rows.items()}
        mark = header.doubtful_mark([cell for own in cells.values() for cell in own])
        names = _open_images_names(path) if "isgroupof" in header.names else {}
        images: dict[tuple[str, str | None], Listed] = {}
        objects = {}
        for line, row in rows.items():
            name, split = row[columns.image], _split(row)
            listed = images.setdefault(
                (name, split), Listed(name, [], _size(columns, row), split=split)
            )
            assert listed.objects is not None
            try:
                if not name:
                    raise ValueError(f"{columns.image} is empty")
                if any(cells[line]):  # a row without a box is a negative image
                    objects[line] = _object(columns, row, cells[line], mark, names)
                    listed.objects.append(objects[line])
            except ValueError as error:
                raise MkframeError(f"{path}, line {line}: {error}.") from error
        relative = _are_fractions(objects, path)
        for listed in images.values():
            listed.relative = relative
        own = list(images.values())
        return Table(own, finish=functools.partial(_place_boxes, own, columns, path))


def _names(tree: Tree, file: str) -> set[str]:
    header = header_of(tree.start(file))
    return {*header.names} if header else set()


def _split(row: Mapping[str, str]) -> str | None:
    column = next((name for name in SPLIT if name in row), None)
    return column and (split_of(row[column]) or row[column] or "train")


def _size(columns: Columns, row: Mapping[str, str]) -> tuple[int, int] | None:
    sides = (
        row.get(f"image{x}") or row.get(f"img{x}") or ("" if x in columns.box else row.get(x, ""))
        for x in ("width", "height")
    )
    # A mark before three digits may group thousands. The image then gives the size.
    return stated_size(*(re.sub(r".*[.,]\d{3}$", "", x).replace(",", ".") for x in sides))


def _box_cells(columns: Columns, row: Mapping[str, str]) -> list[str]:
    if len(columns.box) == 1:
        return re.findall(r"[^\s,;()\[\]]+", row[columns.box[0]])
    return [row[name] for name in columns.box]


def _open_images_names(path: Path) -> dict[str, str]:
    """The names of its class ids, from a file beside the table."""
    lists = sorted(path.parent.glob("*class-descriptions*.csv"))
    with reading(path, "Open Images' CSV"):
        rows = csv.reader(x for file in lists for x in read_text(file).splitlines())
        return {row[0]: row[1] for row in rows if len(row) > 1}


def _object(
    columns: Columns,
    row: Mapping[str, str],
    cells: Sequence[str],
    mark: str | None,
    names: Mapping[str, str],
) -> Object:
    """Its box is the four numbers as they stand."""
    label = row[columns.label] if columns.label else "object"
    if not label:
        raise ValueError(f"{columns.label} is empty")
    if len(cells) != 4:
        raise ValueError(f"{columns.box[0]} has {len(cells)} values, not 4")
    a, b, c, d = (
        number(with_decimal_point(cell, mark), name)
        for cell, name in zip(cells, columns.box * 4, strict=False)
    )
    difficult, truncated = (flag(row.get(name), name) for name in ("difficult", "truncated"))
    crowd = "1" in (row.get("isgroupof"), row.get("iscrowd"))
    return Object(names.get(label, label), (a, b, c, d), difficult or crowd, truncated, crowd)


def _are_fractions(objects: Mapping[int, Object], path: Path) -> bool:
    """Whether the boxes are fractions of their images. A table may not have both kinds."""
    pixels = [line for line, x in objects.items() if max(x.box) > FRACTIONS[1]]
    fractions = [
        line
        for line, x in objects.items()
        if max(x.box) <= FRACTIONS[1] and not all(value.is_integer() for value in x.box)
    ]
    if pixels and fractions:
        raise MkframeError(
            f"{path} has pixels in line {pixels[0]}, and fractions of the image in line "
            f"{fractions[0]}. Write all boxes in one way."
        )
    return bool(objects) and not pixels


def _place_boxes(images: Sequence[Listed], columns: Columns, path: Path) -> None:
    convert = MEANINGS[_meaning(images, columns, path)]
    for listed in images:
        own = from_one if columns.box == VOC_CORNERS and not listed.relative else convert
        listed.objects = [x._replace(box=own(*x.box)) for x in listed.objects or ()]
    # Beside four corners, `width` and `height` are the image's, or else the box's own.
    sized = [(x.size, x.objects[0].box) for x in images if x.size and x.objects]
    if all(math.dist(size, (x2 - x1, y2 - y1)) < 2 for size, (x1, y1, x2, y2) in sized):
        for listed in images:
            listed.size = None


def _meaning(images: Sequence[Listed], columns: Columns, path: Path) -> str:
    """Of two meanings, the one under which the boxes lie within their images."""
    if len(columns.meanings) == 1:
        return columns.meanings[0]
    boxes = [
        (item.box, size)
        for listed in images
        for size in [_bounds(listed)]
        for item in listed.objects or ()
    ]
    usual, other = (
        sum(not _fits(MEANINGS[meaning](*box), size) for box, size in boxes)
        for meaning in columns.meanings
    )
    # Columns of pixels have a custom. A list in one cell has none, nor have fractions.
    customary = len(columns.box) == 4 and not images[0].relative if boxes else True
    slack = len(boxes) // 50
    if usual + slack < other or (customary and usual <= other + slack):
        return columns.meanings[0]
    if other + slack < usual and not customary:
        return columns.meanings[1]
    raise MkframeError(
        f"In {path}, a box's four numbers may be {' or '.join(f'({x})' for x in columns.meanings)}"
        ". Give them four columns that say which: x1, y1, x2, y2; or left, top, width, height; or "
        "x_center, y_center, width, height."
    )


def _bounds(listed: Listed) -> tuple[float, float]:
    if listed.relative:
        return 1, 1
    if listed.path and not listed.size:
        with suppress(ImageError):
            return image_size(listed.path)[0]
    return listed.size or (math.inf, math.inf)


def _fits(box: Sequence[float], size: tuple[float, float]) -> bool:
    slack = 0.02 * min(*size, 1000)
    return all(-slack <= box[i] < box[i + 2] <= size[i] + slack for i in (0, 1))
