"""Detections and counts for spreadsheets. The corners are VOC's, as in CSV annotations."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from mkframe.data.csv_text import CsvHeader, with_decimal_point
from mkframe.data.results.listing import (
    FROM_ONE,
    Listing,
    Results,
    Times,
    parsed,
    short,
    source_columns,
    source_name,
)
from mkframe.errors import MkframeError
from mkframe.ops.arrays import Floats

COLUMNS = ("filename", "class", "score", "xmin", "ymin", "xmax", "ymax")
UTF8_MARK = "\ufeff"
"""By this a spreadsheet knows that a file is UTF-8."""
_FORMULA_STARTS = ("=", "+", "-", "@", "'")


def csv_line(cells: Iterable[object]) -> str:
    """Text that a spreadsheet would run as a formula gets an apostrophe."""
    line = io.StringIO()
    csv.writer(line).writerow(
        f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith(_FORMULA_STARTS) else cell
        for cell in cells
    )
    return line.getvalue().removesuffix("\r\n") + "\n"


def as_csv(results: Results, frames: Sequence[str], times: Times) -> Iterator[str]:
    """`frames` has the columns that stacks and videos add: `frame`, and `time`."""
    yield csv_line([*COLUMNS, *frames])
    for path, detections in results:
        source = source_columns(path, times)
        for label, score, box in detections:
            corners = (box + FROM_ONE).round(2).tolist()
            yield csv_line(
                [source["image"], label, short(score), *corners, *map(source.get, frames)]
            )


def as_counts(
    results: Results, classes: Sequence[str], frames: Sequence[str], times: Times
) -> Iterator[str]:
    yield csv_line(["image", *frames, *classes])
    for path, detections in results:
        source, counts = source_columns(path, times), Counter(label for label, _, _ in detections)
        yield csv_line([*map(source.get, ("image", *frames)), *(counts[x] for x in classes)])


def holds_counts(path: Path) -> bool:
    """Whether it is `as_counts` in a file that no spreadsheet has saved since."""
    with path.open("rb") as file:
        header, row = (file.readline(100_000).decode("utf-8", "replace") for _ in range(2))
    corners = re.search(r"(?i),(x_?min|x1?|left),", header)
    ends_in_count = re.search(r"^$|,\d+\n$", row)
    return header.startswith(f"{UTF8_MARK}image,") and bool(ends_in_count) and not corners


def header_of(text: str) -> CsvHeader | None:
    return CsvHeader.find(text, {*COLUMNS}.issubset)


def read(path: Path, text: str) -> Listing:
    """The table that `as_csv` writes."""
    header = header_of(text)
    if header is None:
        raise MkframeError(f"{path} has no header with the columns {', '.join(COLUMNS)}.")
    rows, columns = list(header.rows(text, path)), list(map(header.names.index, COLUMNS))
    mark = header.doubtful_mark([cells[column] for _, cells in rows for column in columns[2:]])

    def place(row: int) -> str:
        return f"{path}, line {rows[row][0]}"

    def as_row(row: tuple[int, list[str]]) -> list[str]:
        image, label, *numbers = (row[1][column].removeprefix("'") for column in columns)
        if "frame" in header.names:
            image = source_name(image, row[1][header.names.index("frame")])
        return [image, label, *(with_decimal_point(number, mark) for number in numbers)]

    def rewritten(scores: Floats, out: Path) -> dict[Path, str]:
        table = io.StringIO(newline="")
        table.writelines(io.StringIO(text, newline="").readlines()[: header.line])
        writer = csv.writer(table, delimiter=header.delimiter, lineterminator="\n")
        for (_, cells), score in zip(rows, scores.tolist(), strict=True):
            point = "," if "," in cells[columns[2]] else "."
            new = str(short(score)).replace(".", point)
            writer.writerow([*cells[: columns[2]], new, *cells[columns[2] + 1 :]])
        return {out: UTF8_MARK + table.getvalue()}

    images, labels, scores, boxes = parsed(rows, as_row, place, ",".join(COLUMNS))
    return Listing("csv", [path], images, labels, scores, boxes - FROM_ONE, place, rewritten)
