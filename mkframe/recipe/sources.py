"""From a path that the user gives to a data set, and to the splits to train and to test on."""

import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from mkframe.data.annotations import WHOLE, Object, Split
from mkframe.data.files import walk
from mkframe.data.label_files import find_label_files
from mkframe.data.repairs import class_key, repaired, report
from mkframe.data.unused_files import HARMLESS, unused_files
from mkframe.errors import MkframeError, abridged, did_you_mean
from mkframe.pipeline.contracts.datasets import DataSet
from mkframe.pipeline.contracts.registry import Registry
from mkframe.recipe.schema import Data
from mkframe.recipe.splits import raw_split
from mkframe.runtime.accounting import attributed_to

SAME_CORNER = 1.5
"""Formats agree on a box if its corners lie this close: some count from 0, and some from 1."""
_TEST_SPLITS = ("test", "val", "valid")
_ARCHIVES = (".zip", ".tar", ".gz", ".tgz", ".bz2", ".xz", ".7z", ".rar")


@dataclass(frozen=True)
class Source:
    """A data set that was recognised, and its splits."""

    dataset: DataSet
    splits: Sequence[str]
    repeated: Sequence[Path] = ()
    """Files that hold the same annotations in another format."""
    _read: dict[str, Split] = field(default_factory=dict, repr=False, compare=False)

    def raw(self, split: str) -> Split:
        """A split as its files have it. They are read once."""
        if split not in self._read:
            self._read[split] = raw_split(self.at(split))
        return self._read[split]

    def unused_files(self) -> dict[str, list[str]]:
        """By reason, the files in the data set's folder that go into no split."""
        path = self.dataset.path
        if path is None or not path.is_dir():
            return {}
        return unused_files(path, map(self.raw, self.splits), self.repeated)

    def at(self, split: str, part: str | None = None) -> DataSet:
        names = [
            self._known(name) for name in ([split] if split in self.splits else split.split("+"))
        ]
        return self.dataset.model_copy(update={"split": "+".join(names), "part": part})

    def named(self, split: str | None) -> DataSet:
        """The split that a user names, by default the one to test on.

        Where there is a single split, `train` and `test` name its parts.
        """
        if len(self.splits) == 1 and split in {"train", "test"} - {*self.splits}:
            return self.at(self.splits[0], split)
        only = self.splits[0] if len(self.splits) == 1 else "test"
        return self.at(split or next((x for x in _TEST_SPLITS if x in self.splits), only))

    def for_training(self, *, scored: bool = True, quiet: bool = False) -> Data:
        """The first of `test` and `val` to test on, and what is left to train on; or no test.

        If it is to be `scored`, a split without annotations is passed over. Unless `quiet`, the
        images and annotations that no split holds go to the log.
        """
        if not quiet:
            report("Not used", {k: v for k, v in self.unused_files().items() if k not in HARMLESS})
        tests = (name for name in _TEST_SPLITS if name in self.splits)
        test = next((name for name in tests if not scored or self.raw(name).is_annotated), None)
        train = [x for x in ("train", "val", "valid") if x in self.splits and x != test]
        if "trainval" in self.splits and test in (None, "test"):
            train = ["trainval"]
        if test and train:
            # Tools that insist on a test split are often given the training images for it.
            learned = {record.path for name in train for record in self.raw(name).records}
            if any(x.path not in learned or not x.path for x in self.raw(test).records):
                return Data(train=self.at("+".join(train)), test=self.at(test))
        whole = "+".join(train) or (self.splits[0] if len(self.splits) == 1 else WHOLE)
        return Data(train=self.at(whole))

    def _known(self, name: str) -> str:
        spellings = ("val", "valid") if name in ("val", "valid", "validation") else ()
        for spelling in (name, *spellings):
            if spelling in (*self.splits, WHOLE):
                return spelling
        choices = did_you_mean(name, {*self.splits, WHOLE})
        raise MkframeError(f"{self.dataset.path} has no split '{name}'. {choices}")


def recognise(
    path: str | os.PathLike[str], registry: Registry, data_format: str | None = None
) -> Source:
    """The data set at `path`. Several formats may be there, if they agree."""
    path = Path(path)
    if not path.exists():
        raise MkframeError(f"{path} does not exist.")
    kinds = [registry.find(DataSet, data_format)] if data_format else registry.of_kind(DataSet)
    sources = [_source(kind.model_validate({"path": path}, context=registry)) for kind in kinds]
    found = sorted((x for x in sources if x.splits), key=lambda x: -len({*x.splits} - {WHOLE}))
    if not found:
        raise MkframeError(
            f"{path} is no data set in these formats: {', '.join(kind.name for kind in kinds)}. "
            f"{_what_is_there(path)}"
        )
    # Every reader gets the labels from `mkframe label`, so they are no format to choose.
    if len(found) > 1 and (saved := find_label_files(path.absolute())):
        found = [x for x in found if _annotated(x) - saved.keys()] or found
    for other in found[1:]:
        try:
            difference = _difference(found[0], other)
            fault = difference and f"They differ in '{difference}'."
        except MkframeError as error:
            fault = str(error)
        if fault:
            first, second = found[0].dataset.name, other.dataset.name
            raise MkframeError(
                f"{path} holds annotations as {first} and as {second}. {fault} "
                f"Choose with --data-format {first} or --data-format {second}."
            )
    repeated = [file for other in found[1:] for file in other.raw(WHOLE).files]
    return Source(found[0].dataset, found[0].splits, repeated)


def _annotated(source: Source) -> set[Path | None]:
    return {record.path for record in source.raw(WHOLE).records if record.objects is not None}


def _what_is_there(path: Path) -> str:
    names = [x for own in walk(path).values() for x in own] if path.is_dir() else [path.name]
    kinds = Counter(Path(name).suffix.lower() or "plain" for name in names)
    seen = abridged(f"{count} {kind}" for kind, count in kinds.most_common()) or "no"
    remedy = "Name the folder that holds the images and their annotations."
    if archives := [name for name in names if name.lower().endswith(_ARCHIVES)]:
        remedy = f"First unpack {abridged(archives)}, and name its folder."
    return f"It holds {seen} files. {remedy}" if path.is_dir() else remedy


def relocated(data: Data | None, path: Path, registry: Registry) -> Data:
    """A recipe's data at another path: its own splits if they are there, or else the usual ones."""
    if data and path.exists():
        moved = {key: part.model_copy(update={"path": path}) for key, part in data if part}
        if all(part.split in _source(part).splits for part in moved.values()):
            return Data(**moved)
    usual = recognise(path, registry).for_training(scored=False)
    if usual.test or len(raw_split(usual.train).records) == 1:  # one image is split by area
        return usual
    # An experiment's variants are compared on one fifth, which is cheaper than cross-fitting.
    return Data(**{x: usual.train.model_copy(update={"part": x}) for x in ("train", "test")})


def _source(dataset: DataSet) -> Source:
    with attributed_to(dataset.name, str(dataset.path)):
        return Source(dataset, dataset.splits())


def _difference(first: Source, second: Source) -> str | None:
    """An image that `second` annotates in another way, or that only one of them has objects in."""
    a, b = (repaired(x.raw(WHOLE), need_images=False).records for x in (first, second))
    # Names may repeat across folders, so an image that is there is known by its path.
    names = {x.path if x.size else Path(x.id).name: x.id for x in (*a, *b)}
    ours, theirs = (
        {x.path if x.size else Path(x.id).name: sorted(x.objects or (), key=_order) for x in own}
        for own in (a, b)
    )
    return min(
        (names[x] for x in names if not _agree(ours.get(x, ()), theirs.get(x, ()))), default=None
    )


def _order(item: Object) -> tuple[str, tuple[float, ...]]:
    return class_key(item.label), item.box


def _agree(first: Sequence[Object], second: Sequence[Object]) -> bool:
    return len(first) == len(second) and all(
        any(
            class_key(a.label) == class_key(b.label)
            and np.abs(np.subtract(a.box, b.box)).max() <= SAME_CORNER
            for b in (second[place], *second)
        )
        for place, a in enumerate(first)
    )
