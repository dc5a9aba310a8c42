"""The files under a data set's folder that go into none of its splits, and why."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterable
from pathlib import Path

from mkframe.data.annotations import Split
from mkframe.data.files import is_aside, walk
from mkframe.data.images import IMAGE_SUFFIXES

ASIDE = "masks and thumbnails"
OTHER_FORMAT = "annotations that repeat these in another format"
OTHER = "other files"
HARMLESS = (ASIDE, OTHER_FORMAT, OTHER)


def unused_files(
    root: Path, splits: Iterable[Split], repeated: Iterable[Path] = ()
) -> dict[str, list[str]]:
    """By reason, their paths from the root. The splits are as their reader gives them."""
    splits = list(splits)
    images = {os.fspath(x.path) for split in splits for x in split.records if x.path}
    annotations = {os.fspath(file) for split in splits for file in split.files}
    others, top = set(map(os.fspath, repeated)), os.fspath(root)
    kinds = Counter(file.rpartition(".")[2].lower() for file in annotations)
    folders = walk(root)
    stems = {
        name.rpartition(".")[0]
        for names in folders.values()
        for name in names
        if name.lower().endswith(IMAGE_SUFFIXES)
    }
    found = defaultdict(list)
    for file in (folder + name for folder, names in folders.items() for name in names):
        path = os.path.normpath(f"{top}/{file}")
        stem, _, suffix = file.rpartition("/")[2].rpartition(".")
        if path in images or path in annotations:
            continue
        if file.lower().endswith(IMAGE_SUFFIXES):
            reason = ASIDE if is_aside(file) else "images that no annotation or split names"
        elif path in others:
            reason = OTHER_FORMAT
        elif stem in stems and suffix.lower() in kinds:
            reason = "annotations whose image is in no split, or has another annotation"
        elif annotations:  # else the reader does not say which files are its own
            reason = OTHER
        else:
            continue
        found[reason].append(file)
    return dict(found)
