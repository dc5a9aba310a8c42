"""From a path that the user gives to a data set and its splits."""

import logging
from collections.abc import Iterable
from pathlib import Path

from mkframe.data.annotations import Split
from mkframe.data.repairs import repaired
from mkframe.errors import MkframeError, suggest
from mkframe.plugin.datasets import DataSet
from mkframe.plugin.registry import Registry
from mkframe.recipe.schema import Data
from mkframe.work.accounting import charged_to

log = logging.getLogger(__name__)

_TEST_SPLITS = ("test", "val", "valid", "all")
_TRAINING_SPLITS = {"test": ("trainval", "train"), "val": ("train",), "valid": ("train",)}


def recognise(path: Path, registry: Registry) -> DataSet:
    """The data set component that reads `path`."""
    if not path.exists():
        raise MkframeError(f"{path} does not exist.")
    kinds = registry.of_kind(DataSet)
    readers = [kind.model_validate({"path": path}, context=registry) for kind in kinds]
    found = [reader for reader in readers if _splits(reader)]
    if len(found) != 1:
        names = " and ".join(reader.name for reader in found)
        raise MkframeError(
            f"{path} can be read as {names}. Name one in a recipe's `data`."
            if found
            else f"{path} is no data set that a plugin can read: see `mkframe list-plugins`."
        )
    return found[0]


def with_split(dataset: DataSet, name: str | None = None) -> DataSet:
    """The data set at the named split; by default, at the one that is meant for testing."""
    splits = _splits(dataset)
    only = splits[0] if len(splits) == 1 else "test"
    name = name or next((split for split in _TEST_SPLITS if split in splits), only)
    if name not in splits:
        raise MkframeError(f"{dataset.path} has no split '{name}'. {suggest(name, splits)}")
    return dataset.model_copy(update={"split": name})


def relocated(data: Data, path: Path, registry: Registry) -> Data:
    """A recipe's data at another path: its own splits if they are there, or else the usual ones."""
    train, test = (part.model_copy(update={"path": path}) for part in (data.train, data.test))
    if path.exists() and train.split in _splits(train) and test.split in _splits(test):
        return Data(train=train, test=test)
    test = with_split(recognise(path, registry))
    for name in _TRAINING_SPLITS.get(test.split or "", ()):
        if name in _splits(test):
            return Data(train=with_split(test, name), test=test)
    raise MkframeError(
        f"{path} needs a split to train on (train or trainval) and another to test on (val or "
        f"test), and has only: {', '.join(_splits(test))}."
    )


def read_split(dataset: DataSet, *, need_images: bool, known_classes: Iterable[str] = ()) -> Split:
    with charged_to(dataset.name, str(dataset.path or "its data")):
        split = dataset.read()
    log.info("%s, %s: %d images in %s", dataset.name, split.name, len(split.records), split.source)
    return repaired(split, need_images=need_images, known_classes=known_classes)


def _splits(dataset: DataSet) -> list[str]:
    with charged_to(dataset.name, str(dataset.path)):
        return dataset.splits()
