"""The files under a data set's folder: their splits by name, and each annotation's image."""

import functools
import itertools
import math
import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

from mkframe.api import WHOLE, MkframeError
from mkframe.data import IMAGE_SUFFIXES, image_size

MAX_DEPTH = 8
MAX_FILES = 2_000_000

_FILES_SNIFFED = 10
_SPLITS = {"train": "train", "training": "train", "trainval": "trainval"}
_SPLITS |= {"val": "val", "valid": "val", "validation": "val", "test": "test", "testing": "test"}
_ASIDE = re.compile(r"(?i)mask|thumb|segmentation|\.boxes\.jpg$")


class Tree:
    """Files are paths from the root, as text with slashes. Hidden ones are left out."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.folders: dict[str, list[str]] = {}
        seen, count = set(), 0
        for place, below, names in os.walk(root, followlinks=True):
            parts = Path(place).relative_to(root).parts
            if os.path.realpath(place) in seen:
                below.clear()
                continue
            seen.add(os.path.realpath(place))
            deeper = sorted(x for x in below if x[0] != "." and x != "__MACOSX")
            below[:] = deeper if len(parts) < MAX_DEPTH else []
            self.folders["".join(f"{x}/" for x in parts)] = sorted(x for x in names if x[0] != ".")
            if (count := count + len(names)) > MAX_FILES:
                raise MkframeError(f"{root} holds over {MAX_FILES:,} files. Name a folder in it.")

    def by_folder(self, *suffixes: str) -> list[list[str]]:
        found = (
            [folder + name for name in names if name.lower().endswith(suffixes)]
            for folder, names in self.folders.items()
        )
        return [files for files in found if files]

    def files(self, *suffixes: str) -> list[str]:
        return list(itertools.chain(*self.by_folder(*suffixes)))

    def start(self, file: str) -> str:
        """Enough of a file's text to tell its format, in any encoding that extends ASCII."""
        with (self.root / file).open("rb") as opened:
            return opened.read(8192).replace(b"\0", b"").decode("ascii", "ignore")

    def shows(self, files: Iterable[str], sign: re.Pattern[str]) -> bool:
        """Whether a format's sign is at the start of any of the first files that are not empty."""
        starts = filter(str.strip, map(self.start, files))
        return any(map(sign.search, itertools.islice(starts, _FILES_SNIFFED)))

    @functools.cached_property
    def images(self) -> dict[str, list[str]]:
        """By their stem, in any case."""
        return by_stem(self.files(*IMAGE_SUFFIXES))

    def image_named(self, name: str, near: str) -> str | None:
        """The image that a table in the file `near` means. Its folders and ending may be stale."""
        name = name.strip().replace("\\", "/")
        bare = name if name.lower().endswith(IMAGE_SUFFIXES) else f"{name}."
        found = self.images.get(stem(bare).casefold(), ())
        if len(found) < 2:
            return next(iter(found), None)
        return max(found, key=lambda x: (shared_ending(x, name), self._closeness(x, near)))

    def images_of(self, annotations: Iterable[str]) -> dict[str, str]:
        """Each annotation's image: the closest with its stem that no other is closer to."""
        paired: dict[str, str] = {}
        for key, files in by_stem(annotations).items():
            pairs = list(itertools.product(files, self.images.get(key, ())))
            if len(pairs) > 1:
                pairs.sort(key=lambda pair: self._closeness(pair[1], pair[0]), reverse=True)
            taken = set()
            for file, image in pairs:
                if file not in paired and image not in taken:
                    paired[file] = image
                    taken.add(image)
        return paired

    def other_images(self, used: Iterable[str]) -> list[str]:
        """The images in the same folders as these, but for masks and thumbnails."""
        used = set(used)
        folders = {folder_of(file) for file in used}
        # Where the images themselves have such names, they say nothing.
        telling = not any(_ASIDE.search(stem(file)) for file in used)
        stems = {(folder_of(file), stem(file).casefold()) for file in used}
        return [
            file
            for file in self.files(*IMAGE_SUFFIXES)
            if folder_of(file) in folders
            and (folder_of(file), stem(file).casefold()) not in stems
            and not (telling and _ASIDE.search(file.rpartition("/")[2]))
        ]

    def _closeness(self, image: str, file: str) -> tuple[object, ...]:
        own, other = folder_of(image), folder_of(file)
        return (
            split_of(own) == split_of(file if split_of(other) is None else other),
            shared_ending(own[::-1], other[::-1]),  # the folders above both
            shared_ending(own, other),
            not _ASIDE.search(own),
            own == other and stem(image) == stem(file),
            _pixels(self.root / image),
            stem(image) == stem(file),
            not image.lower().endswith(".png"),  # as a mask beside a photo is
        )


def _pixels(path: Path) -> int:
    try:
        return math.prod(image_size(path)[0])
    except MkframeError:
        return 0


def stem(file: str) -> str:
    name = file.rpartition("/")[2]
    return name.rpartition(".")[0] or name


def folder_of(file: str) -> str:
    return file[: file.rfind("/") + 1]


def by_stem(files: Iterable[str]) -> dict[str, list[str]]:
    groups = defaultdict(list)
    for file in files:
        groups[stem(file).casefold()].append(file)
    return groups


def shared_ending(first: str, second: str) -> int:
    """How many of their last parts two paths share."""
    pairs = zip(reversed(first.split("/")), reversed(second.split("/")), strict=False)
    return sum(1 for _ in itertools.takewhile(lambda pair: pair[0] == pair[1], pairs))


@functools.lru_cache(1024)
def split_of(path: str) -> str | None:
    """The split that the deepest part of a path names, as in `train2017` or `valLabels.csv`."""
    for part in reversed(path.split("/")):
        words = [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", part)]
        named = {_SPLITS[word] for word in words if word in _SPLITS}
        if named:
            return "trainval" if {"train", "val"} <= named else min(named)
    return None


def with_rest_in_train(splits: Sequence[str | None]) -> list[str]:
    """What no name puts in a split is there to train on; or it is all that there is."""
    rest = "train" if any(splits) else WHOLE
    return [split or rest for split in splits]


def image_ids(files: Sequence[str]) -> list[str]:
    """Their stems or, where those repeat, their paths."""
    stems = Counter(map(stem, files))
    ids = [stem(x) if stems[stem(x)] == 1 else folder_of(x) + stem(x) for x in files]
    counts = Counter(ids)
    return [x if counts[x] == 1 else file for x, file in zip(ids, files, strict=True)]
