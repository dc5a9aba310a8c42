"""A folder's images and their labels, as a person edits them. Each edit is on disk at once."""

import dataclasses
import logging
import threading
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock

from mkframe.data.annotations import WHOLE, Object, Record, Split
from mkframe.data.image_search import find_images
from mkframe.data.images import file_and_page, image_info
from mkframe.data.label_files import label_file_for, label_file_text, read_label_file
from mkframe.data.repairs import class_key, repaired, report
from mkframe.errors import MkframeError, abridged
from mkframe.pipeline.contracts.datasets import DataSet
from mkframe.pipeline.contracts.registry import Registry
from mkframe.recipe.sources import recognise
from mkframe.runtime.folders import write_text

log = logging.getLogger(__name__)


class Edit(NamedTuple):
    """A change, and not a whole list of boxes, so that edits from two tabs both count."""

    add: Sequence[Object] = ()
    remove: Sequence[Object] = ()
    complete: bool | None = None


def state_of(record: Record) -> str:
    return "new" if record.objects is None else "partial" if record.partial else "complete"


class LabelledFolder:
    """An image is known by its path from the folder, which is also its record's id."""

    def __init__(self, root: Path, registry: Registry, data_format: str | None = None) -> None:
        if not root.is_dir():
            raise MkframeError(f"{root} is not a folder. Name the folder that holds the images.")
        self.root = root = root.resolve()
        images = find_images(root)
        if outside := [path for path in images if not self._holds(path)]:
            log.warning(
                "Passed over %d links that lead out of the folder: %s",
                len(outside), abridged(map(str, outside)),
            )  # fmt: skip
            images = sorted({*images} - {*outside})
        if not images:
            raise MkframeError(f"All images in {root} are links. Name the folder that they are in.")
        known = _existing_labels(root, registry, data_format)
        self.records = {
            name: dataclasses.replace(known.get(path) or Record(name, path, None), id=name)
            for path in images
            for name in [_name(path, root)]
        }
        self.revision = 0
        self.changed: dict[str, int] = {}
        """By image, the revision of its last change."""
        self.counts = Counter(x.label for own in self.records.values() for x in own.objects or ())
        self._stems = Counter(str(path.with_suffix("")).casefold() for path in images)
        self._in_process = threading.RLock()
        self._lock = FileLock(root / ".mkframe-label.lock")  # another program may have it open
        with self._lock:  # so that a folder that cannot be written shows before any work
            pass

    def path(self, name: str) -> Path:
        record = self.records.get(name)
        if not record or not record.path or not self._holds(record.path):
            raise MkframeError(f"The folder has no image {name}.")
        return record.path

    def read(self, name: str) -> Record:
        """The record as it is on disk now, with the image's size."""
        with self._in_process:
            file = self._file(name)
            record = self.records[name]
            if file.exists():
                record = read_label_file(file, record)
            record = self._clean(record)
            if record.size is None:
                image_info(self.path(name))  # which says why it cannot be read
            return self._keep(record)

    def edit(self, name: str, edit: Edit) -> Record:
        with self._in_process, self._lock:
            record, file = self.read(name), self._file(name)
            gone = set(map(_identity, edit.remove))
            objects = [item for item in record.objects or () if _identity(item) not in gone]
            there = set(map(_identity, objects))
            objects += [item for item in edit.add if _identity(item) not in there]
            complete = state_of(record) == "complete" if edit.complete is None else edit.complete
            record = self._clean(
                dataclasses.replace(record, objects=tuple(objects), partial=not complete)
            )
            earlier = file if file.exists() else None
            write_text(file, label_file_text(record, self.path(name).name, earlier))
            return self.read(name)

    def rename(self, old: str, new: str) -> None:
        """Classes are not merged, since that could not be undone."""
        with self._in_process:
            if class_key(new) in map(class_key, +self.counts):
                raise MkframeError(f"There is a class '{new}' already, in this or another case.")
            for name, record in list(self.records.items()):
                if own := [item for item in record.objects or () if item.label == old]:
                    self.edit(name, Edit([item._replace(label=new) for item in own], own))

    def labelled(self) -> list[Record]:
        return [record for record in list(self.records.values()) if record.objects is not None]

    def _holds(self, path: Path) -> bool:
        return file_and_page(path)[0].resolve().is_relative_to(self.root)

    def _file(self, name: str) -> Path:
        path = self.path(name)
        has_namesake = self._stems[str(path.with_suffix("")).casefold()] > 1
        return label_file_for(path, has_namesake=has_namesake)

    def _clean(self, record: Record) -> Record:
        split = Split(WHOLE, self.root, (record,))
        return repaired(split, need_images=False, known_classes=+self.counts).records[0]

    def _keep(self, record: Record) -> Record:
        before, self.records[record.id] = self.records[record.id], record
        if (before.objects, state_of(before)) != (record.objects, state_of(record)):
            self.counts.subtract(item.label for item in before.objects or ())
            self.counts.update(item.label for item in record.objects or ())
            self.changed[record.id] = self.revision + 1
            self.revision += 1
        return record


def _name(path: Path, root: Path) -> str:
    return path.relative_to(root).as_posix().encode("utf-8", "backslashreplace").decode()


def _identity(item: Object) -> tuple[object, ...]:
    return class_key(item.label), *(round(value, 2) for value in item.box)


def _existing_labels(root: Path, registry: Registry, data_format: str | None) -> dict[Path, Record]:
    kinds = registry.of_kind(DataSet)
    if not any(kind.model_validate({"path": root}, context=registry).splits() for kind in kinds):
        return {}
    source = recognise(root, registry, data_format)
    raw = source.raw(WHOLE)
    labelled = tuple(record for record in raw.records if record.objects is not None)
    if not labelled:
        return {}
    split = repaired(dataclasses.replace(raw, records=labelled), need_images=False)
    log.info("%s: %d images have labels", source.dataset.name, len(split.records))
    report(split, split.repairs)
    return {record.path: record for record in split.records if record.path and record.size}
