"""What the formats with one annotation file for each image share: splits and records."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from mkframe.api import WHOLE, MkframeError
from mkframe.data import IMAGE_SUFFIXES, read_text
from mkframe.errors import abridged, did_you_mean
from mkframe_builtins.datasets.tree import (
    Tree,
    folder_of,
    image_ids,
    shared_ending,
    split_of,
    stem,
    with_rest_in_train,
)

_LISTING = re.compile(r"(?i)(train|val|valid|trainval|test)\.txt")
_CLASS_LISTING = re.compile(r".+_(train|val|trainval|test)")


class Item(NamedTuple):
    id: str
    annotation: Path | None
    image: Path | None


@dataclass(frozen=True)
class Layout:
    tree: Tree
    annotations: Sequence[str]
    listings: Mapping[str, Sequence[str]]
    """By split, the files that list its images and the folders that hold them. Without any, the
    names of the folders give the splits."""

    def splits(self) -> list[str]:
        folders = dict.fromkeys(map(folder_of, self.annotations))
        named = with_rest_in_train([split_of(folder) for folder in folders])
        return list(self.listings or dict.fromkeys(named))

    def items(self, split: str) -> list[Item]:
        """The split's annotations with their images, and its images that have no annotation."""
        if split != WHOLE and split not in self.splits():
            choices = did_you_mean(split, {*self.splits(), WHOLE})
            raise MkframeError(f"{self.tree.root} has no split '{split}'. {choices}")
        images = self.tree.images_of(self.annotations)
        pairs: list[tuple[str | None, str | None]] = [(x, images.get(x)) for x in self.annotations]
        if split in self.listings:
            pairs = self._listed(self.listings[split], pairs)
        else:
            pairs += [(None, image) for image in self.tree.other_images(images.values())]
        if split != WHOLE and split not in self.listings:
            named = with_rest_in_train([split_of(folder_of(a or b or "")) for a, b in pairs])
            pairs = [pair for pair, name in zip(pairs, named, strict=True) if name == split]
        root = self.tree.root
        return [
            Item(name, root / annotation if annotation else None, root / image if image else None)
            for name, (annotation, image) in zip(
                image_ids([b or a or "" for a, b in pairs]), pairs, strict=True
            )
        ]

    def _listed(
        self, places: Sequence[str], pairs: Sequence[tuple[str | None, str | None]]
    ) -> list[tuple[str | None, str | None]]:
        known: dict[str, list[tuple[str | None, str | None]]] = {}
        for pair in pairs:
            known.setdefault(stem(pair[0] or "").casefold(), []).append(pair)
        listed: list[tuple[str | None, str | None]] = []
        for place in places:
            if place.endswith("/") or not place:
                listed += self._inside(place, pairs)
                continue
            for name in _names(self.tree.root / place):
                key = name.rpartition("/")[2].casefold()
                own = known.get(key) or known.get(stem(key))
                if own:
                    listed.append(max(own, key=lambda x: shared_ending(x[1] or "", name)))
                else:
                    listed.append((None, self.tree.image_named(name, place) or name))
        return list(dict.fromkeys(listed))

    def _inside(
        self, folder: str, pairs: Sequence[tuple[str | None, str | None]]
    ) -> list[tuple[str | None, str | None]]:
        inside = [pair for pair in pairs if (pair[1] or "").startswith(folder) and pair[1]]
        others = self.tree.other_images(image for _, image in inside if image)
        if not inside:
            others = [x for x in self.tree.files(*IMAGE_SUFFIXES) if x.startswith(folder)]
        return [*inside, *((None, image) for image in others)]


def listings(tree: Tree) -> dict[str, list[str]]:
    """By split, its list in `ImageSets`, in `ImageSets/Main`, or at the top of the tree."""
    sets = [x for x in tree.folders if x.lower().endswith("imagesets/")]
    if len(sets) > 1:
        places = (str(tree.root / folder_of(folder[:-1])) for folder in sets)
        raise MkframeError(f"{tree.root} holds several data sets. Name one: {abridged(places)}.")
    folders = [x for x in tree.folders if sets and x.lower() == f"{sets[0].lower()}main/"] or sets
    if not folders:
        names = filter(_LISTING.fullmatch, tree.folders.get("", ()))
        return {split_of(x) or "": [x] for x in names if stem(x).casefold() not in tree.images}
    files = {
        stem(x): folders[0] + x for x in tree.folders[folders[0]] if x.lower().endswith(".txt")
    }
    found = {name: [file] for name, file in files.items() if not _CLASS_LISTING.fullmatch(name)}
    for name, file in files.items():
        # A list of the classification task, such as car_train.txt, names all images of its split.
        if match := _CLASS_LISTING.fullmatch(name):
            found.setdefault(match[1], [file])
    return found


def _names(listing: Path) -> list[str]:
    lines = (line.strip().replace("\\", "/") for line in read_text(listing).splitlines())
    if _CLASS_LISTING.fullmatch(listing.stem):
        lines = (re.sub(r"\s+-?[01]$", "", line) for line in lines)
    return [line for line in lines if line]
