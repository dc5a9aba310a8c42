"""CSV as spreadsheets save it: with any separator, under a title, with columns in any case."""

import csv
import io
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from mkframe.errors import MkframeError

LINES_ABOVE_HEADER = 30


@dataclass(frozen=True)
class CsvHeader:
    """A table's header: its line, its separator and its column names."""

    line: int
    """Counted from 1. If the names are only implied, the line before the first row."""
    delimiter: str
    names: list[str]
    """In lower case, with letters and digits only."""

    @classmethod
    def find(cls, text: str, wanted: Callable[[set[str]], bool]) -> CsvHeader | None:
        """The first line near the top whose names are `wanted`."""
        for number, delimiter, cells in cls.first_lines(text):
            names = list(map(_bare, cells))
            if wanted(set(names)):
                return cls(number, delimiter, names)
        return None

    @staticmethod
    def first_lines(text: str) -> Iterator[tuple[int, str, list[str]]]:
        """The number of each line near the top, with each separator and the cells that it gives."""
        lines = io.StringIO(text[:100_000], newline="").readlines()[:LINES_ABOVE_HEADER]
        for number, line in enumerate(lines, 1):
            for delimiter in ",;\t|":
                reader = csv.reader([line], delimiter=delimiter, skipinitialspace=True)
                yield number, delimiter, next(reader, [])

    def rows(self, text: str, path: Path) -> Iterator[tuple[int, list[str]]]:
        """Each line's number and cells, but for empty lines and repeats of the header."""
        lines = io.StringIO(text, newline="").readlines()[self.line :]
        reader = csv.reader(lines, delimiter=self.delimiter, skipinitialspace=True)
        try:
            for row in reader:
                cells = [cell.strip() for cell in row]
                if any(cells[len(self.names) :]):
                    raise csv.Error(
                        f"it has {len(cells)} values under {len(self.names)} columns. Put quotes "
                        f"around a value that holds a '{self.delimiter}'"
                    )
                cells = (cells + [""] * len(self.names))[: len(self.names)]
                if any(cells) and any(
                    _bare(x) != y for x, y in zip(cells, self.names, strict=True)
                ):
                    yield self.line + reader.line_num, cells
        except csv.Error as error:
            raise MkframeError(f"{path}, line {self.line + reader.line_num}: {error}.") from error

    def doubtful_mark(self, cells: list[str]) -> str | None:
        """The mark that is not this kind of file's decimal one, if it may be grouping thousands."""
        mark = "." if self.delimiter == ";" else ","
        marked = [cell for cell in cells if mark in cell]
        grouped = rf"[1-9]\d{{0,2}}[{mark}]\d{{3}}([.,]\d+)?"
        return mark if marked and all(re.fullmatch(grouped, cell) for cell in marked) else None


def with_decimal_point(cell: str, doubtful_mark: str | None) -> str:
    """A number's text, with a decimal point for a decimal comma."""
    if doubtful_mark and doubtful_mark in cell:
        raise ValueError(
            f"in '{cell}', the '{doubtful_mark}' may mark decimals or thousands. Save the numbers "
            "without a mark between thousands"
        )
    return cell.replace(",", ".")


def _bare(name: str) -> str:
    return re.sub(r"[\W_]", "", name).lower()
