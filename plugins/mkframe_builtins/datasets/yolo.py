"""YOLO: a text file for each image, whose rows are a class's number and fractions of the image."""

import functools
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from mkframe.api import WHOLE, DataSet, MkframeError, Object, Record, Split
from mkframe.data import parse_yaml, read_bytes, read_text
from mkframe.errors import abridged
from mkframe_builtins.datasets.numbers import number
from mkframe_builtins.datasets.per_image import Layout, listings
from mkframe_builtins.datasets.tree import Tree, folder_of, stem

_ROW = re.compile(r"^\s*\d+(\.0*)?([ \t]+[-+]?[\d.,][\d.,eE+-]*){4}")
_NAMES_KEY = re.compile(r"""(^|[\r\n])\W{0,2}names["']?\s*:""")
_FRACTIONS = (-0.5, 1.5)


class Yolo(DataSet):
    """YOLO labels, whose classes are named in `data.yaml` or `classes.txt`."""

    name = "yolo"

    def splits(self) -> list[str]:
        found = self._find()
        return found[0].splits() if found else []

    def read(self) -> Split:
        found = self._find()
        if found is None:
            raise MkframeError(f"{self.path} holds no YOLO labels beside images of the same name.")
        layout, config = found
        root, split = layout.tree.root, self.split or WHOLE
        names_in = functools.cache(functools.partial(_names, layout.tree, config))
        items = layout.items(split)
        # No label file means no object, unless the split has none at all.
        unlabelled = () if any(item.annotation for item in items) else None
        records = tuple(
            Record(name, image, unlabelled, relative=True)
            if file is None
            else Record(
                name,
                image,
                _objects(file, names_in(file.parent), "kpt_shape" in config),
                None,
                True,
            )
            for name, file, image in items
        )
        ids = {label: number for number, label in names_in(root).items()}
        return Split(split, root, records, class_ids=ids)

    def _find(self) -> tuple[Layout, dict[str, Any]] | None:
        if self.path is None or (self.path.is_file() and self.path.suffix not in (".yaml", ".yml")):
            return None
        tree = Tree(self.path if self.path.is_dir() else self.path.parent)
        file = self.path.name if self.path.is_file() else _config_file(tree)
        config = parse_yaml(read_bytes(tree.root / file), str(tree.root / file)) if file else {}
        if not isinstance(config, dict):
            raise MkframeError(f"{tree.root / (file or '')} must be a map, with a key `names`.")
        labels = _label_files(tree, named=bool(file or _name_lists(tree)))
        if not labels:
            return None
        places = {
            split: found
            for key, split in {
                "train": "train",
                "val": "val",
                "valid": "val",
                "test": "test",
            }.items()
            if (found := _places(tree, folder_of(file or ""), config.get(key)))
        }
        # A split that data.yaml puts elsewhere may still be told by its folder's name.
        places = places if "train" in places or not config.get("train") else {}
        return Layout(tree, labels, places or listings(tree)), config


def _label_files(tree: Tree, named: bool) -> list[str]:
    """Where classes are `named`, rows that are amiss are taken too, to be refused by line."""
    found = []
    for files in tree.by_folder(".txt"):
        paired = [file for file in files if stem(file).casefold() in tree.images]
        if named or tree.shows(paired, _ROW):
            found += paired
        if "labels/" in files[0]:  # those whose image is missing, to be reported
            found += [x for x in sorted({*files} - {*paired}) if _ROW.match(tree.start(x))]
    return found


def _name_lists(tree: Tree) -> list[Path]:
    files = tree.files("classes.txt", ".names", "_darknet.labels")
    return [tree.root / file for file in files]


def _config_file(tree: Tree) -> str | None:
    files = [
        file
        for file in tree.files(".yaml", ".yml")
        if file.count("/") < 2
        and _NAMES_KEY.search(read_bytes(tree.root / file).decode("utf-8-sig", "replace"))
    ]
    usual = [file for file in files if stem(file) in ("data", "dataset")] or files
    if len(usual) > 1:
        raise MkframeError(f"{tree.root} has several YOLO files. Name one: {abridged(usual)}.")
    return usual[0] if usual else None


def _places(tree: Tree, beside: str, stated: Any) -> list[str]:
    """A path from another machine stands for its longest ending that lies beside data.yaml."""
    found = []
    for path in [stated] if isinstance(stated, str) else stated or ():
        parts = [part for part in re.split(r"[\\/]", str(path)) if part not in ("", ".")]
        for ending in (beside + "/".join(parts[start:]) for start in range(len(parts))):
            if f"{ending}/" in tree.folders:
                found.append(f"{ending}/")
            elif ending.rpartition("/")[2] in tree.folders.get(folder_of(ending), ()):
                found.append(ending)
            else:
                continue
            break
    return found


def _names(tree: Tree, config: Mapping[str, Any], folder: Path) -> dict[int, str]:
    """Those of data.yaml, or else those of the list nearest to a folder of labels."""
    names = config.get("names")
    if names is None or isinstance(names, str):
        lists = sorted(_name_lists(tree), key=lambda path: (path.parent != folder, len(path.parts)))
        names = read_text(lists[0]).rstrip().splitlines() if lists else []
    pairs = names.items() if isinstance(names, dict) else enumerate(names)
    return {
        int(index): name.strip()
        for index, name in pairs
        if isinstance(name, str) and name.strip() and re.fullmatch(r"[0-9]{1,9}", str(index))
    }


def _objects(path: Path, names: Mapping[int, str], keypoints: bool) -> tuple[Object, ...]:
    objects = []
    for place, line in enumerate(read_text(path).splitlines(), 1):
        if words := line.replace(",", ".").split():
            try:
                objects.append(_object(words[:5] if keypoints else words, names))
            except ValueError as error:
                raise MkframeError(f"{path}, line {place}: {error}.") from error
    return tuple(objects)


def _object(words: list[str], names: Mapping[int, str]) -> Object:
    if len(words) < 5 or len(words) % 2 == 0:
        raise ValueError(
            f"it has {len(words)} values. A row is CLASS X Y WIDTH HEIGHT, or a class and the "
            "points of a polygon, with spaces between"
        )
    index, *values = (number(word, "a value") for word in words)
    if not index.is_integer() or int(index) not in names:
        raise ValueError(
            f"the class {words[0]} has no name. Add one to `names` in data.yaml, or to classes.txt"
        )
    if min(values) < _FRACTIONS[0] or max(values) > _FRACTIONS[1]:
        raise ValueError(
            f"{max(values, key=abs):g} is no fraction of the image. Divide pixels by the image's "
            "width and height"
        )
    if len(values) > 4:
        xs, ys = values[::2], values[1::2]
        return Object(names[int(index)], (min(xs), min(ys), max(xs), max(ys)))
    x, y, width, height = values
    return Object(names[int(index)], (x - width / 2, y - height / 2, x + width / 2, y + height / 2))
