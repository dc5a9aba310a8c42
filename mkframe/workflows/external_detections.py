"""Another detector's detections, read from files and set beside the split that they are for."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from mkframe.data.annotations import WHOLE, Split
from mkframe.data.repairs import Renaming, class_key, repaired
from mkframe.data.results import voc_files
from mkframe.data.results.formats import read_listing
from mkframe.data.results.found import Found
from mkframe.data.results.image_names import places_by_id, places_by_name
from mkframe.data.results.listing import Listing
from mkframe.data.results.numbering import class_names
from mkframe.errors import MkframeError, did_you_mean
from mkframe.ops.arrays import Ints
from mkframe.pipeline.contracts.datasets import DataSet
from mkframe.recipe.sources import Source
from mkframe.recipe.splits import raw_split, read_split


@dataclass(frozen=True)
class ExternalDetections:
    listing: Listing
    """With its boxes in pixels."""
    split: Split
    rows: Mapping[str, Ints]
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
    listing = read_listing(path, split or "test")
    dataset = source.named(split) if split else _fitting_split(source, listing)
    truth = read_split(dataset, need_images=need_images, known_classes=known_classes, rename=rename)
    every = _placed(listing, truth)
    new_names = {class_key(old): new for old, new in (rename or {}).items()}
    classes = [*truth.class_ids, *truth.classes, *known_classes]
    if listing.classes_by_id and truth.class_ids and rename:  # the ids are the old classes'
        before = repaired(raw_split(dataset), need_images=False)
        old = class_names(listing, _placed(listing, before), before, before.class_ids)
        spelled = _renamed(classes, new_names)
        labels = {number: spelled.get(class_key(x), x) for number, x in old.items()}
    elif listing.classes_by_id:
        labels = class_names(listing, every, truth, truth.class_ids or class_ids(source, rename))
    else:
        if set(map(class_key, set(listing.labels))) - {*map(class_key, classes), *new_names}:
            classes = [*class_ids(source, rename), *classes]  # another split may have the class
        labels = _spellings(listing, classes, new_names)
    numbers = {label: number for number, label in enumerate(sorted(set(labels.values())))}
    column = np.array([numbers[labels[label]] for label in listing.labels])
    rows = {label: np.flatnonzero(column == number) for label, number in numbers.items() if label}
    found = {label: every[own] for label, own in rows.items()}
    return ExternalDetections(replace(listing, boxes=every.boxes), truth, rows, found)


def class_ids(source: Source, rename: Renaming | None = None) -> dict[str, int | str]:
    """The data's own ids or, if it has none, its classes in sorted order, counted from 1."""
    whole = repaired(raw_split(source.at(WHOLE)), need_images=False, rename=rename)
    return dict(whole.class_ids) or {label: n for n, label in enumerate(whole.classes, 1)}


def _renamed(classes: Iterable[str], new_names: Mapping[str, str | None]) -> dict[str, str]:
    """The new names as the data spells them; an empty one for a class that is ignored."""
    known = {class_key(label): label for label in classes}
    return {old: known.get(class_key(new or ""), new or "") for old, new in new_names.items()}


def _spellings(
    listing: Listing, classes: list[str], new_names: Mapping[str, str | None]
) -> dict[str, str]:
    """The data's name for each label. One that the data has after renaming is not renamed again."""
    known = _renamed(classes, new_names) | {class_key(label): label for label in classes}
    labels = dict.fromkeys(listing.labels)
    for label in labels:
        if class_key(label) not in known:
            raise MkframeError(
                f"{listing.place(listing.labels.index(label))}: the data has no class '{label}'. "
                + did_you_mean(label, set(known.values()) - {""})
            )
    return {label: known[class_key(label)] for label in labels}


def _places(listing: Listing, split: Split) -> dict[str, int]:
    return (places_by_id if listing.images_by_id else places_by_name)(split, listing.images)


def _placed(listing: Listing, split: Split) -> Found:
    places = np.array(list(map(_places(listing, split).get, listing.images)), np.intp)
    if (places < 0).any():
        row = int(places.argmin())
        raise MkframeError(
            f"{listing.place(row)}: the split '{split.name}' has no image '{listing.images[row]}', "
            "or several of that name. Name the right split with --split."
        )
    if listing.form != "yolo":
        return Found(places, listing.scores, listing.boxes)
    sizes = np.array([record.size or (0, 0) for record in split.records])[places]
    if not sizes.all():
        row = int(sizes[:, 0].argmin())
        raise MkframeError(f"{listing.place(row)}: its fractions need the image, which is missing.")
    return Found(places, listing.scores, listing.boxes * np.tile(sizes, 2))


def _fitting_split(source: Source, listing: Listing) -> DataSet:
    """Many data sets count each split's images from 0, so ids alone may not tell the split."""

    def fits(dataset: DataSet) -> bool:
        return -1 not in _places(listing, raw_split(dataset)).values()

    if len(source.splits) == 1:
        return source.named(None)
    if not listing.images_by_id:
        with suppress(MkframeError):  # there may be no test split
            if fits(source.named(None)):
                return source.named(None)
    fitting = [name for name in source.splits if fits(source.at(name))]
    if len(fitting) > 1 and listing.images:
        raise MkframeError(
            f"The results' images fit several splits: {', '.join(fitting)}. Name one with --split."
        )
    return source.named(fitting[0] if len(fitting) == 1 else None)
