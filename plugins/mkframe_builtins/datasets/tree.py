"""The files under a data set's folder, and their splits by name."""

import functools
import itertools
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

from mkframe.api import WHOLE
from mkframe.data import IMAGE_SUFFIXES, is_aside, walk

SPLITS = {"train": "train", "training": "train", "trainval": "trainval"}
SPLITS |= {"val": "val", "valid": "val", "validation": "val", "test": "test", "testing": "test"}
_FILES_SNIFFED = 10


class Tree:
    """Files are paths from the root, as text with slashes. Hidden ones are left out."""

    def __init__(self, root: Path, only: Sequence[Path] = ()) -> None:
        """It may be limited to `only` some of the folders under the root."""
        self.root, self._only = root, only
        self._files: dict[tuple[str, ...], list[str]] = {}

    @functools.cached_property
    def folders(self) -> dict[str, list[str]]:
        return walk(self.root, self._only)

    def by_folder(self, *suffixes: str) -> list[list[str]]:
        found = (
            [folder + name for name in names if name.lower().endswith(suffixes)]
            for folder, names in self.folders.items()
        )
        return [files for files in found if files]

    def files(self, *suffixes: str) -> list[str]:
        if suffixes not in self._files:
            self._files[suffixes] = list(itertools.chain(*self.by_folder(*suffixes)))
        return self._files[suffixes]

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

    @functools.cached_property
    def image_paths(self) -> set[str]:
        return set(self.files(*IMAGE_SUFFIXES))

    def other_images(self, used: Iterable[str], under: str | None = None) -> list[str]:
        """The images beside these, or else those `under` a folder, but for masks and thumbnails."""
        used = set(used)
        folders = {folder_of(file) for file in used}
        # Where the images themselves have such names, they say nothing.
        telling = not any(is_aside(file.removeprefix(under or folder_of(file))) for file in used)
        stems = {(folder_of(file), stem(file).casefold()) for file in used}
        return [
            file
            for file in self.files(*IMAGE_SUFFIXES)
            if (folder_of(file) in folders if under is None else file.startswith(under))
            and (folder_of(file), stem(file).casefold()) not in stems
            and not (telling and is_aside(file.removeprefix(under or folder_of(file))))
        ]


def name_of(file: str) -> str:
    return file.rpartition("/")[2]


def stem(file: str) -> str:
    name = name_of(file)
    return name.rpartition(".")[0] or name


def folder_of(file: str) -> str:
    return file[: file.rfind("/") + 1]


def by_stem(files: Iterable[str]) -> dict[str, list[str]]:
    groups = defaultdict(list)
    for file in files:
        groups[stem(file).casefold()].append(file)
    return groups


@functools.lru_cache(1024)
def split_of(path: str) -> str | None:
    """The split that the deepest part of a path names, as in `train2017` or `valLabels.csv`."""
    for part in reversed(path.split("/")):
        words = [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", part)]
        named = {SPLITS[word] for word in words if word in SPLITS}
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
