"""Another detector's detections, read from files and set beside the split that they are for."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from mkframe.data.annotations import WHOLE, Split
from mkframe.data.files import LARGE_FILE, read_text
from mkframe.data.repairs import Renaming, class_key, repaired
from mkframe.data.results import csv_files, json_files, voc_files
from mkframe.data.results.found import Found
from mkframe.data.results.listing import Listing
from mkframe.errors import MkframeError
from mkframe.ops.arrays import Ints
from mkframe.pipeline.contracts.datasets import DataSet
from mkframe.recipe.sources import Source
from mkframe.recipe.splits import raw_split, read_split


@dataclass(frozen=True)
class ExternalDetections:
    listing: Listing
    split: Split
    rows: dict[str, Ints]
    """By class, its rows in the listing."""
    found: dict[str, Found]


def read_external(
    source: Source,
    path: Path,
    split: str | None,
    *,
    need_images: bool,
    known_classes: Iterable[str] = (),
    rename: Renaming | None = None,
) -> ExternalDetections:
    """The default split is the one that the files name or fit, or else the test split."""
    if not path.exists():
        raise MkframeError(f"{path} does not exist.")
    named = voc_files.split_of_files(path)
    split = split or (named if named in source.splits else None)
    listing = _listing(path, split or "test")
    dataset = (
        _fitting_split(source, listing) if listing.by_id and not split else source.named(split)
    )
    truth = read_split(dataset, need_images=need_images, known_classes=known_classes, rename=rename)
    classes = [*truth.class_ids, *truth.classes, *known_classes]
    ids = truth.class_ids
    if listing.by_id:
        ids = ids or class_ids(source, rename)
    elif set(map(class_key, set(listing.labels))) - set(map(class_key, classes)):
        classes = [*class_ids(source, rename), *classes]  # another split may have the class
    rows = listing.rows_by_class(classes, ids)
    return ExternalDetections(listing, truth, rows, listing.found(truth, rows))


def class_ids(source: Source, rename: Renaming | None = None) -> dict[str, int | str]:
    """The data's own ids or, if it has none, its classes in sorted order, counted from 1."""
    whole = repaired(raw_split(source.at(WHOLE)), need_images=False, rename=rename)
    return dict(whole.class_ids) or {label: n for n, label in enumerate(whole.classes, 1)}


def _listing(path: Path, split: str) -> Listing:
    if path.is_dir():
        return voc_files.read(path, split)
    text = read_text(path, LARGE_FILE)
    start = text[:1000].lstrip()[:1]
    if start == "[":
        return json_files.read_coco(path, text)
    if path.suffix.lower() == ".csv":
        return csv_files.read(path, text)
    if path.suffix.lower() == ".txt" and start != "{":
        return voc_files.read(path, split)
    return json_files.read_lines(path, text)


def _fitting_split(source: Source, listing: Listing) -> DataSet:
    """Many data sets count each split's images from 0, so ids alone may not tell the split."""
    fitting = [
        name
        for name in source.splits
        if (listing.image_places(raw_split(source.at(name))) >= 0).all()
    ]
    if len(fitting) > 1 and listing.images:
        raise MkframeError(
            f"The results' image ids fit several splits: {', '.join(fitting)}. "
            "Name one with --split."
        )
    return source.named(fitting[0] if len(fitting) == 1 else None)
