"""Reads a split of a data set: joined from several or cut by content if need be, and repaired."""

import dataclasses
import logging
from collections.abc import Iterable, Sequence

import numpy as np

from mkframe.data.annotations import WHOLE, Record, Split
from mkframe.data.label_files import find_label_files, with_label_files
from mkframe.data.near_duplicates import VERSION, near_duplicates
from mkframe.data.repairs import Renaming, repaired, report
from mkframe.data.subsets import Link, grouped, stratified_parts
from mkframe.errors import MkframeError
from mkframe.pipeline.contracts.datasets import DataSet
from mkframe.runtime.accounting import attributed_to
from mkframe.runtime.cache import Cache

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
        split = part_of(split, dataset.part)
    log.info(
        "%s, %s: %d images in %s%s", dataset.name, split.name, len(split.records), split.source, how
    )
    report(split, split.repairs)
    return split


def read_splits(
    train: DataSet, test: DataSet | None, *, rename: Renaming | None = None
) -> tuple[Split, Split]:
    """The clean splits to train and to test on, with their groups and the test's `leaked`.

    Without `test`, both are the training split.
    """
    learned = read_split(train, need_images=True, rename=rename)
    if test is None:
        records = grouped(learned.records, _links(learned.records))
        return (dataclasses.replace(learned, records=records),) * 2
    tested = read_split(test, need_images=True, known_classes=learned.classes, rename=rename)
    links = _links(learned.records + tested.records)
    leaked = tuple(x.id for x in near_any(tested.records, learned.records))
    learned = dataclasses.replace(learned, records=grouped(learned.records, links))
    tested = dataclasses.replace(tested, records=grouped(tested.records, links), leaked=leaked)
    if tested.leaked:
        kind = "images that are also training images, or near-duplicates of them"
        report(tested, {kind: tested.leaked})
    return learned, tested


def near_any(records: Sequence[Record], others: Sequence[Record]) -> list[Record]:
    """Those of the records that are copies or near-duplicates of any of the others."""
    known, links = {record.digest for record in others}, _links([*others, *records])
    near = known | {x for link in links if known & {*link[1:]} for x in link[1:]}
    return [record for record in records if record.digest in near]


def _links(records: Sequence[Record]) -> list[Link]:
    """Near-duplicates. The search is cached, whatever the records' names and order."""
    distinct = sorted({x.digest: x for x in records}.values(), key=lambda x: x.digest)
    entry = Cache.default().entry(
        "near-duplicates", VERSION, [(x.digest, x.objects) for x in distinct]
    )
    found = entry.read_or(lambda: np.array(near_duplicates(distinct), np.float64).reshape(-1, 3))
    return [(x, distinct[int(a)].digest, distinct[int(b)].digest) for x, a, b in found.tolist()]


def raw_split(dataset: DataSet) -> Split:
    """The split as its files have it, with what `mkframe label` has saved since.

    An image that was labelled there, and that no split holds, is one to train on.
    """
    split = _joined(dataset)
    if not (files := find_label_files(dataset.path, split.records)):
        return split
    added = files.keys() - {record.path for record in split.records}
    added = added if dataset.path and dataset.path.is_dir() else set()  # one file names its own
    names = dataset.splits() if added else []
    homes = {"train", "trainval"} & {*names} or sorted(names, key="test".__eq__)[:1]
    if {WHOLE, *homes}.isdisjoint(split.name.split("+")):
        added = set()
    for name in names if added and split.name != WHOLE else ():
        added -= {x.path for x in _joined(dataset.model_copy(update={"split": name})).records}
    return with_label_files(split, files, sorted(added))


def _joined(dataset: DataSet) -> Split:
    with attributed_to(dataset.name, str(dataset.path or "its data")):
        name = dataset.split or ""
        if "+" not in name or name in dataset.splits():
            return dataset.read()
        parts = [dataset.model_copy(update={"split": x}).read() for x in name.split("+")]
    records: dict[str, Record] = {}
    for part in parts:
        for record in part.records:
            if records.setdefault(record.id, record).path != record.path:  # a namesake
                own = f"{part.name}/{record.id}"
                records[own] = dataclasses.replace(record, id=own)
    sources = {part.source for part in parts}
    return dataclasses.replace(
        parts[0],
        name=name,
        source=sources.pop() if len(sources) == 1 else dataset.path or parts[0].source,
        records=tuple(records.values()),
        repairs={
            kind: [x for part in parts for x in part.repairs.get(kind, ())]
            for part in parts
            for kind in part.repairs
        },
    )


def part_of(split: Split, name: str) -> Split:
    """The four fifths of a repaired split to `train` on, or the fifth to `test` on."""
    split = dataclasses.replace(split, records=grouped(split.records, _links(split.records)))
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
