"""Which format a file of detections has, and whether new results may replace a file."""

import re
from collections.abc import Collection, Iterable
from pathlib import Path

from mkframe.data.files import LARGE_FILE, read_text
from mkframe.data.results import csv_files, geojson_files, json_files, voc_files, yolo_files
from mkframe.data.results.listing import Listing
from mkframe.errors import MkframeError
from mkframe.ops.arrays import Floats
from mkframe.runtime.folders import is_stream, output_file


def read_listing(path: Path, split: str = "test") -> Listing:
    """Of VOC files for several splits, those of `split`."""
    if not path.is_dir():
        text = read_text(path, LARGE_FILE)
        start = text[:1000].lstrip()[:1]
        if start == "[" or (start == "{" and re.search(r'"annotations"\s*:', text)):
            return json_files.read_coco(path, text)
        if start != "{" and (path.suffix.lower() == ".csv" or csv_files.header_of(text)):
            return csv_files.read(path, text)
        if start == "{" or path.suffix.lower() != ".txt":
            return json_files.read_lines(path, text)
    return yolo_files.read(path) if yolo_files.is_yolo(path) else voc_files.read(path, split)


def check_rewrite(listing: Listing, out: Path) -> None:
    """Refuse if `rewrite` would replace its own files, or any but results in its format."""
    targets = listing.rewritten(listing.scores, out)
    if own := {x.resolve() for x in listing.files} & {x.resolve() for x in targets}:
        raise MkframeError(f"That would replace the scores in {min(own)}. Choose another --out.")
    check_replaceable(targets, [listing.form])


def rewrite(listing: Listing, scores: Floats, out: Path) -> None:
    check_rewrite(listing, out)
    for path, text in listing.rewritten(scores, out).items():
        with output_file(path) as file:
            file.write(text)


def check_replaceable(paths: Iterable[Path], forms: Collection[str]) -> None:
    """Refuse unless each path is free, empty or a stream, or holds results in one of the forms."""
    for path in paths:
        if path.is_dir():
            raise MkframeError(f"{path} is a folder. Name a file as --out.")
        has_content = path.exists() and not is_stream(path) and path.stat().st_size
        if has_content and _form(path) not in forms:
            raise MkframeError(
                f"{path} is not a result of this command, and would be replaced. "
                "Move it, or choose another --out."
            )


def _form(path: Path) -> str | None:
    if geojson_files.holds_detections(path):
        return "geojson"
    try:
        return "counts" if csv_files.holds_counts(path) else read_listing(path).form
    except MkframeError:
        return None
