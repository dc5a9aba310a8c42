"""Detections and counts for spreadsheets. The corners are VOC's, as in CSV annotations."""

import csv
import io
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from mkframe.arrays import Floats
from mkframe.errors import MkframeError
from mkframe.results.listing import FROM_ONE, Listing, Results, parsed
from mkframe.work.folders import write_text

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


def as_csv(results: Results) -> Iterator[str]:
    yield csv_line(COLUMNS)
    for path, detections in results:
        for label, score, box in detections:
            corners = (box + FROM_ONE).round(2).tolist()
            yield csv_line([str(path), label, float(f"{score:.9g}"), *corners])


def as_counts(results: Results, classes: Sequence[str]) -> Iterator[str]:
    yield csv_line(["image", *classes])
    for path, detections in results:
        counts = Counter(label for label, _, _ in detections)
        yield csv_line([str(path), *(counts[label] for label in classes)])


def read(path: Path, text: str) -> Listing:
    """The table that `as_csv` writes."""
    reader = csv.DictReader(io.StringIO(text))
    try:
        rows = [(reader.line_num, row) for row in reader if any(row.values())]
    except csv.Error as error:
        raise MkframeError(f"{path}, line {reader.line_num} is not CSV: {error}.") from error

    def place(row: int) -> str:
        return f"{path}, line {rows[row][0]}"

    def as_row(row: tuple[int, dict[str, str]]) -> list[str]:
        return [(row[1][name] or "").removeprefix("'") for name in COLUMNS]

    def rewrite(scores: Floats, out: Path) -> None:
        table = io.StringIO()
        writer = csv.DictWriter(table, reader.fieldnames or COLUMNS, extrasaction="ignore")
        writer.writeheader()
        for (_, row), score in zip(rows, scores.tolist(), strict=True):
            writer.writerow(row | {"score": f"{score:.9g}"})
        write_text(out, UTF8_MARK + table.getvalue())

    images, labels, scores, boxes = parsed(rows, as_row, place, ",".join(COLUMNS))
    return Listing(images, labels, scores, boxes - FROM_ONE, place, rewrite)
