"""A table with a row for each box, as labelling tools and spreadsheets save it."""

import csv
import io
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from mkframe.api import MkframeError, Object
from mkframe_builtins.datasets.numbers import flag, from_one, number, stated_size
from mkframe_builtins.datasets.tables import MAX_BYTES, Listed, Table, TableDataSet
from mkframe_builtins.datasets.tree import Tree, read_text, split_of

_IMAGE = ("filename", "imagename", "image", "imagepath", "file", "path", "imageid", "frame")
_LABEL = ("class", "label", "classname", "labelname", "category", "name")
_VOC_CORNERS = ("xmin", "ymin", "xmax", "ymax")
_CORNERS = ("x1", "y1", "x2", "y2")
_CORNER_AND_SIZE = ("bboxx", "bboxy", "bboxwidth", "bboxheight")
_SPLIT = ("split", "subset")
_LINES_ABOVE_HEADER = 30


class Header(NamedTuple):
    line: int
    delimiter: str
    names: list[str]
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
        text = read_text(path, MAX_BYTES)
        header = _header(text[:100_000])
        if header is None:
            raise MkframeError(
                f"{path} has no header. Its first row should name the columns filename, class, "
                f"{', '.join(_VOC_CORNERS)}."
            )
        lines = io.StringIO(text, newline="").readlines()
        reader = csv.reader(lines[header.line + 1 :], delimiter=header.delimiter)
        images: dict[tuple[str, str | None], Listed] = {}
        boxed = []
        try:
            for cells in reader:
                row = _row(header, cells)
                if not any(row.values()):
                    continue
                if not row[header.image]:
                    raise ValueError(f"{header.image} is empty")
                split = _split(row)
                size = stated_size(
                    *(row.get(x) or row.get(f"image{x}") for x in ("width", "height"))
                )
                listed = Listed(row[header.image], [], size, split=split)
                listed = images.setdefault((listed.name, split), listed)
                if any(row[name] for name in header.box):  # a row without a box is a negative image
                    boxed.append((reader.line_num, listed, row))
        except (ValueError, csv.Error) as error:
            raise _refusal(path, header.line + 1 + reader.line_num, error) from error
        cells = [row[name] for _, _, row in boxed for name in header.box]
        doubtful = _doubtful_mark(cells, header.delimiter)
        relative = bool(cells) and all(re.fullmatch(r"0?[.,]\d+|[01]([.,]0*)?", x) for x in cells)
        for line, listed, row in boxed:
            try:
                item = _object(header, row, doubtful, relative)
            except ValueError as error:
                raise _refusal(path, header.line + 1 + line, error) from error
            assert listed.objects is not None
            listed.objects.append(item)
            listed.relative = relative
        return Table(list(images.values()))


def _refusal(path: Path, line: int, error: Exception) -> MkframeError:
    return MkframeError(f"{path}, line {line}: {error}. Mend it.")


def _header(text: str) -> Header | None:
    lines = io.StringIO(text, newline="").readlines()[:_LINES_ABOVE_HEADER]
    for place, line in enumerate(lines):
        for delimiter in ",;\t|":
            names = [re.sub(r"[\W_]", "", cell).lower() for cell in line.split(delimiter)]
            image, label = (next((x for x in own if x in names), "") for own in (_IMAGE, _LABEL))
            for box in (_VOC_CORNERS, _CORNERS, _CORNER_AND_SIZE):
                if image and label and {*box} <= {*names}:
                    return Header(place, delimiter, names, image, label, box)
    return None


def _row(header: Header, cells: list[str]) -> dict[str, str]:
    cells = [cell.strip() for cell in cells]
    if any(cells[len(header.names) :]):
        raise ValueError(
            f"it has {len(cells)} values under {len(header.names)} columns. Put quotes around a "
            f"value that holds a '{header.delimiter}'"
        )
    row = dict.fromkeys(header.names, "") | dict(zip(header.names, cells, strict=False))
    repeats_header = re.sub(r"[\W_]", "", row[header.box[0]]).lower() == header.box[0]
    return {} if repeats_header else row


def _split(row: Mapping[str, str]) -> str | None:
    column = next((name for name in _SPLIT if name in row), None)
    return column and (split_of(row[column]) or row[column] or "train")


def _doubtful_mark(cells: Iterable[str], delimiter: str) -> str | None:
    """The mark that is not this kind of file's decimal one, if it may be grouping thousands."""
    mark = "." if delimiter == ";" else ","
    marked = [cell for cell in cells if mark in cell]
    grouped = rf"[1-9]\d{{0,2}}[{mark}]\d{{3}}([.,]\d+)?"
    return mark if marked and all(re.fullmatch(grouped, cell) for cell in marked) else None


def _object(header: Header, row: Mapping[str, str], doubtful: str | None, relative: bool) -> Object:
    if not row[header.label]:
        raise ValueError(f"{header.label} is empty")
    for name in header.box:
        if doubtful and doubtful in row[name]:
            raise ValueError(
                f"in '{row[name]}', the '{doubtful}' may mark decimals or thousands. Save the "
                "numbers without a mark between thousands"
            )
    a, b, c, d = (number(row[name].replace(",", "."), name) for name in header.box)
    box = (a, b, a + c, b + d) if header.box == _CORNER_AND_SIZE else (a, b, c, d)
    if header.box == _VOC_CORNERS and not relative:
        box = from_one(*box)
    flags = [flag(row.get(name), name) for name in ("difficult", "truncated")]
    return Object(row[header.label], box, *flags)
