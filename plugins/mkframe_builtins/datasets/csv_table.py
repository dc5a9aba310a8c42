"""A table with a row for each box, as labelling tools and spreadsheets save it."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from mkframe.api import MkframeError, Object
from mkframe.data import LARGE_FILE, CsvHeader, read_text, with_decimal_point
from mkframe_builtins.datasets.numbers import flag, from_one, number, stated_size
from mkframe_builtins.datasets.tables import Listed, Table, TableDataSet
from mkframe_builtins.datasets.tree import Tree, split_of

_IMAGE = ("filename", "imagename", "image", "imagepath", "file", "path", "imageid", "frame")
_LABEL = ("class", "label", "classname", "labelname", "category", "name")
_VOC_CORNERS = ("xmin", "ymin", "xmax", "ymax")
_CORNERS = ("x1", "y1", "x2", "y2")
_CORNER_AND_SIZE = ("bboxx", "bboxy", "bboxwidth", "bboxheight")
_BOXES = (_VOC_CORNERS, _CORNERS, _CORNER_AND_SIZE)
_SPLIT = ("split", "subset")
_FRACTION = re.compile(r"0?[.,]\d+|[01]([.,]0*)?")


class Columns(NamedTuple):
    image: str
    label: str
    box: tuple[str, ...]


class Csv(TableDataSet):
    """CSV with the columns filename, class, xmin, ymin, xmax and ymax, whose corners are VOC's."""

    name = "csv"
    suffixes = (".csv", ".tsv")

    def recognised(self, tree: Tree, files: Sequence[str]) -> list[str]:
        """A table with scores holds detections."""
        headers = {file: _header(tree.start(file)) for file in files}
        return [x for x, h in headers.items() if h and not {"score", "confidence"} & {*h.names}]

    def own_splits(self, tree: Tree, file: str) -> list[str]:
        header = _header(tree.start(file))
        if header is None or not {*_SPLIT} & {*header.names}:
            return []
        return [image.split for image in self.table(tree.root / file).images if image.split]

    def table(self, path: Path) -> Table:
        text = read_text(path, LARGE_FILE)
        header = _header(text)
        columns = _columns(header.names if header else [], path)
        assert header is not None
        rows = {n: dict(zip(header.names, x, strict=True)) for n, x in header.rows(text, path)}
        cells = [row[name] for row in rows.values() for name in columns.box if row[name]]
        mark, relative = header.doubtful_mark(cells), all(map(_FRACTION.fullmatch, cells))
        images: dict[tuple[str, str | None], Listed] = {}
        for line, row in rows.items():
            name, split = row[columns.image], _split(row)
            size = stated_size(*(row.get(x) or row.get(f"image{x}") for x in ("width", "height")))
            listed = images.setdefault((name, split), Listed(name, [], size, None, relative, split))
            assert listed.objects is not None
            try:
                if not name:
                    raise ValueError(f"{columns.image} is empty")
                if any(row[x] for x in columns.box):  # a row without a box is a negative image
                    listed.objects.append(_object(columns, row, mark, relative))
            except ValueError as error:
                raise MkframeError(f"{path}, line {line}: {error}.") from error
        return Table(list(images.values()))


def _header(text: str) -> CsvHeader | None:
    """Most of a box's columns will do, so that a table that lacks one is not passed over."""
    return CsvHeader.find(text, lambda names: any(len(names & {*box}) > 2 for box in _BOXES))


def _columns(names: Sequence[str], path: Path) -> Columns:
    image, label = (next((x for x in own if x in names), None) for own in (_IMAGE, _LABEL))
    box = next((box for box in _BOXES if {*box} <= {*names}), None)
    if image and label and box:
        return Columns(image, label, box)
    lacking = [x for x, own in (("filename", image), ("class", label)) if not own]
    lacking += [x for x in _VOC_CORNERS if not box and x not in names]
    raise MkframeError(
        f"{path} lacks these columns: {', '.join(lacking)}. Name them in its header."
    )


def _split(row: Mapping[str, str]) -> str | None:
    column = next((name for name in _SPLIT if name in row), None)
    return column and (split_of(row[column]) or row[column] or "train")


def _object(columns: Columns, row: Mapping[str, str], mark: str | None, relative: bool) -> Object:
    if not row[columns.label]:
        raise ValueError(f"{columns.label} is empty")
    a, b, c, d = (number(with_decimal_point(row[name], mark), name) for name in columns.box)
    box = (a, b, a + c, b + d) if columns.box == _CORNER_AND_SIZE else (a, b, c, d)
    if columns.box == _VOC_CORNERS and not relative:
        box = from_one(*box)
    flags = [flag(row.get(name), name) for name in ("difficult", "truncated")]
    return Object(row[columns.label], box, *flags)
