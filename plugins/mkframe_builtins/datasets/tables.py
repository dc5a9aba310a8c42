"""What the formats with one file for many images share: their splits, and finding the images."""

import re
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar

from mkframe.api import WHOLE, DataSet, MkframeError, Object, Record, Split
from mkframe.errors import did_you_mean
from mkframe_builtins.datasets.tree import Tree, image_ids, split_of, with_rest_in_train


@dataclass
class Listed:
    """An image as a file lists it."""

    name: str
    objects: list[Object] | None
    size: tuple[int, int] | None = None
    id: int | str | None = None
    relative: bool = False
    split: str | None = None


@dataclass
class Table:
    images: list[Listed]
    class_ids: dict[str, int | str] = field(default_factory=dict)


class TableDataSet(DataSet):
    suffixes: ClassVar[tuple[str, ...]]

    @abstractmethod
    def recognised(self, tree: Tree, files: Sequence[str]) -> list[str]:
        """Those of the files that are annotations in this format."""

    @abstractmethod
    def table(self, path: Path) -> Table: ...

    def own_splits(self, tree: Tree, file: str) -> list[str]:
        """The splits that a file's content gives."""
        return []

    def splits(self) -> list[str]:
        tree, files = self._files()
        own = {file: self.own_splits(tree, file) for file in files}
        return list(dict.fromkeys(x for file in files for x in own[file] or [files[file]]))

    def read(self) -> Split:
        split, (tree, files) = self.split or WHOLE, self._files()
        if not files or split not in (WHOLE, *self.splits()):
            choices = (
                did_you_mean(split, self.splits()) if files else f"It holds no {self.name} file."
            )
            raise MkframeError(f"{self.path} has no split '{split}'. {choices}")
        tables = {file: self.table(tree.root / file) for file in files}
        rows = [(file, listed) for file, table in tables.items() for listed in table.images]
        images, paths = _find_images(tree, rows)
        chosen: dict[str, Listed] = {}
        used_files = {}
        for path, (file, listed) in zip(paths, rows, strict=True):
            if split in (WHOLE, listed.split or files[file]):
                used_files[file] = tables[file]
                first = chosen.setdefault(path, listed)
                if first is not listed:  # an image may be listed in two files
                    first.objects = list(
                        dict.fromkeys((first.objects or []) + (listed.objects or []))
                    )
        if self.path == tree.root:
            beside = set(images.other_images(chosen)) - set(paths)
            chosen |= {path: Listed(path, None) for path in sorted(beside)}
        named = list(zip(image_ids(list(chosen)), chosen, chosen.values(), strict=True))
        return Split(
            split,
            tree.root / next(iter(used_files)) if len(used_files) == 1 else tree.root,
            tuple(
                Record(
                    name,
                    images.root / path,
                    None if x.objects is None else tuple(x.objects),
                    x.size,
                    x.relative,
                )
                for name, path, x in named
            ),
            image_ids={name: x.id for name, _, x in named if x.id is not None},
            class_ids={k: v for table in used_files.values() for k, v in table.class_ids.items()},
        )

    def _files(self) -> tuple[Tree, dict[str, str]]:
        """Each annotation file's split."""
        if self.path is None:
            raise MkframeError(f"The data set {self.name} needs a `path`.")
        if self.path.is_dir():
            tree = Tree(self.path)
            files = self.recognised(tree, tree.files(*self.suffixes))
            splits = with_rest_in_train([split_of(file) for file in files])
            return tree, dict(zip(files, splits, strict=True))
        if not self.path.name.lower().endswith(self.suffixes):
            return Tree(self.path), {}
        split = split_of(f"{self.path.parent.name}/{self.path.name}") or WHOLE
        return Tree(self.path.parent), {self.path.name: split}


def _find_images(tree: Tree, rows: Sequence[tuple[str, Listed]]) -> tuple[Tree, list[str]]:
    """The images lie under the files' folder or, if that has no image at all, beside it."""
    before = ""
    if not tree.images and re.search(r"(?i)annot|label|data|split|meta", tree.root.name):
        tree, before = Tree(tree.root.parent), f"{tree.root.name}/"
    return tree, [
        tree.image_named(listed.name, before + file) or re.split(r"[\\/]", listed.name)[-1]
        for file, listed in rows
    ]
