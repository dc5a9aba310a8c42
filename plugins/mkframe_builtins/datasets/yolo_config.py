"""What a YOLO data set says of itself: where its splits are, and what its classes are called."""

import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from mkframe.api import MkframeError
from mkframe.data import parse_yaml, read_bytes, read_text
from mkframe.errors import abridged
from mkframe_builtins.datasets.tree import SPLITS, Tree, folder_of, name_of, split_of, stem

_KEY = re.compile(r"""(^|[\r\n])\W{0,2}(names|nc)["']?\s*:""")


@dataclass(frozen=True)
class Config:
    tree: Tree
    file: Path | None = None
    content: Mapping[str, Any] = field(default_factory=dict)
    places: Mapping[str, list[str]] = field(default_factory=dict)
    """By split, the folders and lists in the tree that `data.yaml` names."""

    @classmethod
    def at(cls, path: Path) -> Config:
        tree = Tree(path if path.is_dir() else path.parent)
        file = path if path.is_file() else _config_file(tree)
        if file is None:
            return cls(tree)
        content = parse_yaml(read_bytes(file), str(file))
        if not isinstance(content, dict):
            raise MkframeError(f"{file} must be a map, with a key `names`.")
        content = {key.strip().lower(): value for key, value in content.items()}
        places = _places(file, content)
        # A split that data.yaml puts elsewhere may still be told by its folder's name.
        if "train" not in places and any(SPLITS.get(x) == "train" and content[x] for x in content):
            return cls(tree, file, content)
        every = [place for own in places.values() for place in own]
        if not all(place.is_relative_to(tree.root) for place in every):
            homes = sorted(set(map(_home, every)))
            tree = Tree(Path(os.path.commonpath(homes)), homes)
        named = {split: [_in_tree(x, tree) for x in own] for split, own in places.items()}
        return cls(tree, file, content, named)


def _config_file(tree: Tree) -> Path | None:
    files = [
        file
        for file in tree.files(".yaml", ".yml")
        if file.count("/") < 2
        and _KEY.search(text := read_bytes(tree.root / file).decode("utf-8-sig", "replace"))
        and "backbone:" not in text  # a network's own file has `nc` too
    ]
    usual = [file for file in files if stem(file) in ("data", "dataset")] or files
    if len(usual) > 1:
        raise MkframeError(f"{tree.root} has several YOLO files. Name one: {abridged(usual)}.")
    return tree.root / usual[0] if usual else None


def _places(file: Path, content: Mapping[str, Any]) -> dict[str, list[Path]]:
    base = str(content.get("path") or "").replace("\\", "/")
    found: dict[str, list[Path]] = {}
    for key, stated in content.items():
        entries = stated if isinstance(stated, list) else [stated]
        for entry in entries if key in SPLITS and stated else ():
            guesses = _guesses(file.parent, base, str(entry).replace("\\", "/"))
            if place := next(filter(os.path.exists, guesses), None):
                found.setdefault(SPLITS[key], []).append(Path(os.path.normpath(place)))
    return found


def _guesses(beside: Path, base: str, entry: str) -> Iterator[Path]:
    """Where Ultralytics looks. Then, for a path from another machine, its endings beside the file.

    Roboflow writes `../train` for a folder beside the file, so that is tried before a neighbour.
    """
    if entry.startswith("../"):
        yield beside / base / entry[3:]
    yield beside / os.path.expanduser(base) / entry  # noqa: PTH111 (never raises)
    parts = [x for x in f"{base}/{entry}".split("/") if x not in ("", ".", "..")]
    for start in range(len(parts)):
        ending = "/".join(parts[start:])
        if split_of(ending) == split_of(entry):
            yield beside / ending
    if base and not Path(base).is_absolute():
        yield from (above / "datasets" / base / entry for above in (beside, beside.parent))


def _home(place: Path) -> Path:
    """The folder that holds a split's images and their labels."""
    images = [x for x in (place, *place.parents[:2]) if x.name.lower() == "images"]
    if images:
        return images[0].parent
    return place if place.is_dir() else place.parent


def _in_tree(place: Path, tree: Tree) -> str:
    path = "".join(f"{part}/" for part in place.relative_to(tree.root).parts)
    return path if place.is_dir() else path[:-1]


class ClassNames:
    """Each batch of labels may have its own list. Where all lists agree, `data.yaml` decides."""

    def __init__(self, config: Config) -> None:
        tree, stated, count = config.tree, config.content.get("names"), config.content.get("nc")
        self._root = tree.root
        self.files = [
            file
            for file in tree.files(".txt", ".names", ".labels")
            if name_of(file).lower().endswith(("classes.txt", ".names", "_darknet.labels"))
            or (name_of(file).lower() == "labels.txt" and "labels" not in tree.images)
        ]
        self._lists: dict[str, dict[int, str]] = {}
        for file in self.files:
            names = _numbered(read_text(tree.root / file).rstrip().splitlines())
            self._lists.setdefault(folder_of(file), names)
        self._stated = _numbered(stated) if isinstance(stated, list | dict) else {}
        if not self._stated and not self._lists and re.fullmatch(r"[0-9]{1,5}", str(count)):
            self._stated = {number: str(number) for number in range(int(str(count)))}
        pairs = {pair for names in self._lists.values() for pair in names.items()}
        self._agree = len(pairs) == len(dict(pairs))
        self.common = self._stated or dict(sorted(pairs) if self._agree else ())
        """The names that hold for the whole data set, if any do."""

    def of(self, folder: str) -> Mapping[int, str]:
        """The names for the labels in a folder."""
        if self._agree:
            return self.common
        above = folder
        while above not in self._lists and above:
            above = folder_of(above[:-1])
        if above in self._lists and (above or not self._stated):
            return self._lists[above]
        if not self._stated:
            raise MkframeError(
                f"{self._root / folder} has no list of classes, and those of other folders differ: "
                f"{abridged(self.files)}. Copy the right one into it."
            )
        return self._stated


def _numbered(names: list[Any] | dict[Any, Any]) -> dict[int, str]:
    pairs = names.items() if isinstance(names, dict) else enumerate(names)
    return {
        int(index): name.strip()
        for index, name in pairs
        if isinstance(name, str) and name.strip() and re.fullmatch(r"[0-9]{1,9}", str(index))
    }
