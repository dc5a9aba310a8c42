"""Reads a split of a data set: joined from several or cut by content if need be, and repaired."""

import dataclasses
import logging
from collections.abc import Iterable

from mkframe.data.annotations import Split
from mkframe.data.repairs import Renaming, repaired, report
from mkframe.data.subsets import stratified_parts
from mkframe.errors import MkframeError
from mkframe.pipeline.contracts.datasets import DataSet
from mkframe.runtime.accounting import attributed_to

log = logging.getLogger(__name__)

SHARES = {"train": 0.8, "test": 0.2}


def read_split(
    dataset: DataSet,
    *,
    need_images: bool,
    known_classes: Iterable[str] = (),
    rename: Renaming | None = None,
) -> Split:
    """The clean split. Its format, source, size and repairs go to the log."""
    split = repaired(
        raw_split(dataset),
        need_images=need_images or bool(dataset.part),
        known_classes=known_classes,
        rename=rename,
    )
    how = ""
    if dataset.part:
        how = f", {SHARES[dataset.part]:.0%} of '{split.name}' by their content"
        split = _part(split, dataset.part)
    log.info(
        "%s, %s: %d images in %s%s", dataset.name, split.name, len(split.records), split.source, how
    )
    report(split, split.repairs)
    return split


def raw_split(dataset: DataSet) -> Split:
    """The split as its files have it."""
    with attributed_to(dataset.name, str(dataset.path or "its data")):
        name = dataset.split or ""
        if "+" not in name or name in dataset.splits():
            return dataset.read()
        parts = [dataset.model_copy(update={"split": x}).read() for x in name.split("+")]
    records = {(r.id, r.path): r for part in parts for r in part.records}
    sources = {part.source for part in parts}
    return dataclasses.replace(
        parts[0],
        name=name,
        source=sources.pop() if len(sources) == 1 else dataset.path or parts[0].source,
        records=tuple(records.values()),
    )


def _part(split: Split, name: str) -> Split:
    by_content = sorted(split.records, key=lambda record: record.digest)
    parts = stratified_parts(by_content, list(SHARES.values()))
    wanted = {
        r.digest for r, part in zip(by_content, parts, strict=True) if list(SHARES)[part] == name
    }
    records = tuple(record for record in split.records if record.digest in wanted)
    if not records:
        raise MkframeError(f"{split.source} has too few images to test on some. Label more.")
    repairs = split.repairs if name == "train" else {}  # so that each is reported once
    return dataclasses.replace(split, name=name, records=records, repairs=repairs)
