"""Finds the image that an annotation means, also where file names repeat across folders.

A folder is known by the words that annotations and images share in their paths: `labels/site2`
and `images/site2` both become `site 2`. So each look-up is one step, however many namesakes exist.
"""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from mkframe.api import MkframeError
from mkframe.data import IMAGE_SUFFIXES, Scaling, image_size, is_aside, read_bytes, read_image
from mkframe.errors import ImageError, abridged
from mkframe_builtins.datasets.tree import Tree, by_stem, folder_of, name_of, split_of, stem

_USUAL_FOLDERS = ("images/", "Images/", "JPEGImages/", "img/", "imgs/")
_IMAGE_FOLDER = re.compile(r"(?i)(^|/)(jpeg|png)?(images?|imgs?)/$")


def images_of(tree: Tree, annotations: Sequence[str]) -> dict[str, str]:
    """The image of each annotation file, which has its stem."""
    found = _Pairing(tree, annotations).run()
    named = {x: split_of(x) for x in tree.folders}
    # The same number in `train` and in `val` is not the same picture.
    return {
        file: image
        for file, image in found.items()
        if len({named[folder_of(file)], named[folder_of(image)]} - {None}) < 2
    }


def images_named(
    tree: Tree, names: Iterable[str], table: str, split: str = "", preferred: Collection[str] = ()
) -> dict[str, str]:
    """The image of each name in the file `table`. A name's folders and ending may be stale."""
    paths = {name: as_path(name) for name in names}
    files, beside = list(dict.fromkeys(paths.values())), folder_of(table)
    usual = [x + name for x in (beside, folder_of(beside[:-1])) for name in _USUAL_FOLDERS]
    for base in () if split else (beside, *usual):
        if all(base + file in tree.image_paths for file in files):
            return {name: base + path for name, path in paths.items()}
    found = {}
    if len(tree.images) == len(tree.image_paths):  # no name repeats, so any folder will do
        for key, own in by_stem(files).items():
            if key in tree.images and len(own) == 1 and "/" not in own[0]:
                found[own[0]] = tree.images[key][0]
    if rest := [file for file in files if file not in found]:
        found |= _Pairing(tree, rest, table, split, preferred).run()
    return {name: found[path] for name, path in paths.items() if path in found}


def as_path(name: str) -> str:
    """With slashes, and with an ending, if only a dot."""
    path = "/".join(x for x in re.split(r"[\\/]", name.strip()) if x not in ("", "."))
    return path if path.lower().endswith(IMAGE_SUFFIXES) else f"{path}."


def words(path: str) -> list[str]:
    return [split_of(x) or x for x in re.findall(r"\d+|[^\W\d_]+", path.casefold())]


def _parts(path: str) -> list[str]:
    return path.casefold().split("/")[:-1]


@dataclass
class _Pairing:
    tree: Tree
    files: Sequence[str]
    table: str = ""
    """The file that names them, unless they are annotation files."""
    split: str = ""
    preferred: Collection[str] = ()
    found: dict[str, str] = field(default_factory=dict)

    def run(self) -> dict[str, str]:
        """In rounds, from the surest sign to none at all.

        Folders that a round has paired leave the later ones, so that an annotation whose image is
        missing does not take a namesake.
        """
        files, sizes = self.files, Counter(map(folder_of, self.files))
        images = self._candidates()
        for file_keys, image_keys in self._rounds(set(sizes), set(map(folder_of, images))):
            buckets: dict[Hashable, tuple[list[str], list[str]]] = defaultdict(lambda: ([], []))
            for side, (paths, keys) in enumerate(((files, file_keys), (images, image_keys))):
                for path in paths:
                    buckets[stem(path).casefold(), keys[folder_of(path)]][side].append(path)
            for own, candidates in buckets.values():
                if len(own) == len(candidates) == 1:
                    self.found[own[0]] = candidates[0]
                elif own and candidates:
                    self._choose(self._of_one_folder(own, candidates), candidates)
            paired = Counter(map(folder_of, self.found))
            done = {folder for folder, count in paired.items() if 2 * count >= sizes[folder]}
            files = [x for x in files if x not in self.found and folder_of(x) not in done]
            if not files:
                break
            closed = {folder_of(y) for x, y in self.found.items() if folder_of(x) in done}
            taken = set(self.found.values())
            images = [x for x in images if x not in taken and folder_of(x) not in closed]
        return self.found

    def _candidates(self) -> list[str]:
        """Masks and thumbnails give way, unless the annotations' own folders are named so."""
        telling = not any(map(is_aside, {self.table, *map(folder_of, self.files)}))
        found: list[str] = []
        for key in by_stem(self.files):
            own = self.tree.images.get(key, [])
            if telling and len(own) > 1:
                own = [x for x in own if not is_aside(folder_of(x))] or own
            found += own
        return found

    def _rounds(
        self, folders: set[str], image_folders: set[str]
    ) -> Iterator[tuple[dict[str, Hashable], dict[str, Hashable]]]:
        """For each round, what the annotations' folders and the images' must agree in."""
        beside = folder_of(self.table)

        def home(folder: str) -> str:
            """A name in a table may begin with folders of another machine."""
            starts = [0, *(x.end() for x in re.finditer("/(?=.)", folder) if self.table)]
            endings = (beside + folder[start:] for start in starts)
            return next((x for x in endings if x in self.tree.folders), beside + folder)

        yield {x: home(x) for x in folders}, {x: x for x in image_folders}
        before = f"{beside}{self.split or stem(self.table)}/" if self.table else ""
        ways: list[tuple[Callable[[str], list[str]], Callable[[Iterable[str]], Hashable]]]
        ways = [(words, tuple), (_parts, tuple), (words, frozenset), (lambda _: [], tuple)]
        for cut, join in ways:
            sides = {x: cut(before + x) for x in folders}, {x: cut(x) for x in image_folders}
            shared = set.intersection(*({x for own in s.values() for x in own} for s in sides))
            first, second = (
                {folder: join(x for x in own if x in shared) for folder, own in side.items()}
                for side in sides
            )
            yield first, second

    def _of_one_folder(self, files: list[str], images: Sequence[str]) -> list[str]:
        """Of annotations that nothing tells apart, those nearest the top, if the rest agree."""
        files = _best(files, lambda x: -x.count("/"))
        own = [x for x in files if folder_of(x) == folder_of(files[0])]
        if len(own) < len(files) and (
            self.table or len({read_bytes(self.tree.root / x) for x in files}) > 1
        ):
            raise self._ambiguous(files, images)
        return own

    def _choose(self, files: list[str], images: list[str]) -> None:
        names = {name_of(x).casefold() for x in images}
        stems = set(map(stem, images))
        owners: dict[str, str] = {}
        for file in sorted(
            files, key=lambda x: (name_of(x).casefold() not in names, stem(x) not in stems)
        ):
            name = name_of(file).casefold() if self.table else file
            if free := [x for x in images if owners.get(x, name) == name]:
                self.found[file] = self._image(file, free)
                owners[self.found[file]] = name

    def _image(self, file: str, images: list[str]) -> str:
        images = _best(
            images,
            lambda x: (
                name_of(x).casefold() == name_of(file).casefold(),
                x in self.preferred,
                bool(_IMAGE_FOLDER.search(folder_of(x))),
                not x.lower().endswith(".png"),  # as a mask beside a photo is
            ),
        )
        root = self.tree.root
        if len(set(map(folder_of, images))) == 1:
            images = _best(images, lambda x: stem(x) == stem(file))
        elif not _one_picture(root / x for x in images):
            raise self._ambiguous([file], images)
        if len(images) == 1:
            return images[0]
        return max(images, key=lambda x: (_pixels(root / x), -x.count("/")))

    def _ambiguous(self, files: Sequence[str], images: Sequence[str]) -> MkframeError:
        remedy = (
            "Write each image's folder before its name."
            if self.table
            else "Give the annotations the same folders as their images, or remove the extra ones."
        )
        return MkframeError(
            f"In {self.tree.root / self.table}, a file name repeats: nothing tells which of "
            f"{abridged(files)} goes with which of the images {abridged(images)}. {remedy}"
        )


def _best(items: list[str], merit: Callable[[str], Any]) -> list[str]:
    top = max(map(merit, items))
    return [item for item in items if merit(item) == top]


def _one_picture(paths: Iterable[Path]) -> bool:
    """Whether the files are copies of one picture, at any size."""
    glimpses = (read_image(path, Scaling(8, enlarge=True))[0].astype(int) for path in paths)
    try:
        first = next(glimpses)
        return all(x.shape == first.shape and np.abs(x - first).max() < 8 for x in glimpses)
    except ImageError:
        return False


def _pixels(path: Path) -> int:
    try:
        return math.prod(image_size(path)[0])
    except MkframeError:
        return 0
