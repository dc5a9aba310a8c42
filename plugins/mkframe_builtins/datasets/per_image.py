"""What the formats with one annotation file for each image share: splits and records."""

import functools
import re
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, NamedTuple

from mkframe.api import WHOLE, DataSet, MkframeError, Object, Record, Split
from mkframe.data import read_text
from mkframe.errors import abridged, did_you_mean
from mkframe_builtins.datasets.pairing import as_path, images_named, images_of
from mkframe_builtins.datasets.tree import (
    SPLITS,
    Tree,
    by_stem,
    folder_of,
    image_ids,
    split_of,
    stem,
    with_rest_in_train,
)

_CLASS_LISTING = re.compile(rf"(?i).+_({'|'.join(SPLITS)})")

type Pair = tuple[str | None, str | None]
"""An annotation and its image. Either may be missing."""


class Annotation(NamedTuple):
    objects: tuple[Object, ...]
    size: tuple[int, int] | None = None
    relative: bool = False
    partial: bool = False


class PerImageDataSet(DataSet):
    suffix: ClassVar[str]
    sign: ClassVar[str]
    """A pattern that the start of an annotation matches."""

    @abstractmethod
    def annotation(self, path: Path) -> Annotation: ...

    def folder(self) -> Path:
        if self.path is None:
            raise MkframeError(f"The data set {self.name} needs a `path`.")
        return self.path

    def splits(self) -> list[str]:
        if self.path is None or not self.path.is_dir():
            return []
        tree = Tree(self.folder())
        annotations = self._annotations(tree)
        return Layout(tree, annotations, listings(tree)).splits() if annotations else []

    def read(self) -> Split:
        split, root = self.split or WHOLE, self.folder()
        if not root.is_dir():
            raise MkframeError(f"{root} is not a folder.")
        tree = Tree(root)
        layout = Layout(tree, self._annotations(tree), listings(tree))
        items = layout.items(split)
        records = tuple(
            Record(name, root / image if image else None, *own)
            for name, file, image in items
            for own in [self.annotation(root / file) if file else (None,)]
        )
        return Split(split, root, records, files=layout.files(items))

    def _annotations(self, tree: Tree) -> list[str]:
        """All files of the format's kind in the folders whose first files show the format.

        A file that has neither an image nor the format's sign is something else.
        """
        sign = re.compile(self.sign)
        return [
            file
            for files in tree.by_folder(self.suffix)
            if tree.shows(files, sign)
            for file in files
            if stem(file).casefold() in tree.images or tree.shows([file], sign)
        ]


class Item(NamedTuple):
    id: str
    annotation: str | None
    image: str | None


@dataclass(frozen=True)
class Layout:
    tree: Tree
    annotations: Sequence[str]
    listings: Mapping[str, Sequence[str]]
    """By split, the files that list its images and the folders that hold them. Without any, the
    names of the folders give the splits."""
    closed: bool = False
    """Whether what lies outside the listings is no part of the data set."""
    backgrounds: Sequence[str] = ()
    """Images that belong to it although their folders have no annotation."""

    def splits(self) -> list[str]:
        folders = dict.fromkeys(map(folder_of, self.annotations))
        named = with_rest_in_train([split_of(folder) for folder in folders])
        return list(self.listings or dict.fromkeys(named))

    def items(self, split: str) -> list[Item]:
        """The split's annotations with their images, and its images that have no annotation."""
        split = split if split in self.listings else SPLITS.get(split.lower(), split)
        if split != WHOLE and split not in self.splits():
            choices = did_you_mean(split, {*self.splits(), WHOLE})
            raise MkframeError(f"{self.tree.root} has no split '{split}'. {choices}")
        if split in self.listings or self.closed:
            names = [split] if split in self.listings else self.listings
            places = (place for name in names for place in self.listings[name])
            pairs = list(dict.fromkeys(pair for place in places for pair in self._at(place)))
        else:
            pairs = [(file, self._images.get(file)) for file in self.annotations]
            others = {*self.tree.other_images(self._images.values()), *self.backgrounds}
            pairs += [(None, image) for image in sorted(others - {*self._images.values()})]
            if split != WHOLE:
                named = with_rest_in_train([split_of(folder_of(a or b or "")) for a, b in pairs])
                pairs = [pair for pair, name in zip(pairs, named, strict=True) if name == split]
        ids = image_ids([image or file or "" for file, image in pairs])
        return [Item(name, *pair) for name, pair in zip(ids, pairs, strict=True)]

    def files(self, items: Sequence[Item]) -> tuple[Path, ...]:
        lists = [x for places in self.listings.values() for x in places if not _is_folder(x)]
        own = [item.annotation for item in items if item.annotation]
        return tuple(self.tree.root / file for file in lists + own)

    @functools.cached_property
    def _images(self) -> dict[str, str]:
        return images_of(self.tree, self.annotations)

    @functools.cached_property
    def _orphans(self) -> list[str]:
        return [file for file in self.annotations if file not in self._images]

    def _at(self, place: str) -> list[Pair]:
        return self._inside(place) if _is_folder(place) else self._listed(place)

    def _listed(self, listing: str) -> list[Pair]:
        names = _names(self.tree.root / listing)
        files = {image: file for file, image in self._images.items()}
        images = images_named(self.tree, names, listing, preferred=files)
        orphans = by_stem(self._orphans)
        pairs: list[Pair] = []
        for name in names:
            if name in images:
                pairs.append((files.get(images[name]), images[name]))
            else:  # its annotation alone still serves to score detections
                own = orphans.get(stem(as_path(name)).casefold(), ())
                pairs.append((own[0], None) if len(own) == 1 else (None, as_path(name)))
        return pairs

    def _inside(self, folder: str) -> list[Pair]:
        inside = {file: x for file, x in self._images.items() if x.startswith(folder)}
        homes = set(map(folder_of, inside))
        homes -= {folder_of(file) for file in self._images if file not in inside}
        return [
            *inside.items(),
            *((file, None) for file in self._orphans if folder_of(file) in homes),
            *((None, x) for x in self.tree.other_images(inside.values(), under=folder)),
        ]


def _is_folder(place: str) -> bool:
    return place.endswith("/") or not place


def listings(tree: Tree) -> dict[str, list[str]]:
    """By split, its list in `ImageSets`, in `ImageSets/Main`, or at the top of the tree."""
    sets = [x for x in tree.folders if x.lower().endswith("imagesets/")]
    if len(sets) > 1:
        places = (str(tree.root / folder_of(folder[:-1])) for folder in sets)
        raise MkframeError(f"{tree.root} holds several data sets. Name one: {abridged(places)}.")
    folders = [x for x in tree.folders if sets and x.lower() == f"{sets[0].lower()}main/"] or sets
    folder = folders[0] if folders else ""
    files = {
        stem(x): folder + x for x in tree.folders.get(folder, ()) if x.lower().endswith(".txt")
    }
    found: dict[str, list[str]] = {}
    for name, file in files.items():
        if name.lower() in SPLITS and (folders or name.casefold() not in tree.images):
            found.setdefault(SPLITS[name.lower()], []).append(file)
        elif folders and not _CLASS_LISTING.fullmatch(name):
            found[name] = [file]
    for name, file in files.items():
        # A list of the classification task, such as car_train.txt, names all images of its split.
        if folders and (match := _CLASS_LISTING.fullmatch(name)):
            found.setdefault(SPLITS[match[1].lower()], [file])
    return found


def _names(listing: Path) -> list[str]:
    lines = (line.strip() for line in read_text(listing).splitlines())
    if _CLASS_LISTING.fullmatch(listing.stem):
        lines = (re.sub(r"\s+-?[01]$", "", line) for line in lines)
    return [line for line in lines if line]
