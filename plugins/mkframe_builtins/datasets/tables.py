"""What the formats with one file for many images share: their splits, and finding the images."""

import re
from abc import abstractmethod
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar, NamedTuple

from mkframe.api import WHOLE, DataSet, MkframeError, Object, Record, Split
from mkframe.errors import did_you_mean
from mkframe_builtins.datasets.pairing import as_path, images_named, words
from mkframe_builtins.datasets.tree import (
    Tree,
    folder_of,
    image_ids,
    split_of,
    stem,
    with_rest_in_train,
)


@dataclass
class Listed:
    """An image as a file lists it."""

    name: str
    objects: list[Object] | None
    size: tuple[int, int] | None = None
    id: int | str | None = None
    relative: bool = False
    split: str | None = None
    path: Path | None = None
    """Its file, once that is found."""


@dataclass
class Table:
    images: list[Listed]
    class_ids: dict[str, int | str] = field(default_factory=dict)
    finish: Callable[[], None] | None = None
    """What can only be done once the images are found."""


class _Row(NamedTuple):
    file: str
    listed: Listed
    image: str


class TableDataSet(DataSet):
    suffixes: ClassVar[tuple[str, ...]]
    signs: ClassVar[tuple[str, ...]] = ()
    """Patterns that the start of a file in this format all match."""

    @abstractmethod
    def table(self, path: Path) -> Table: ...

    def recognises(self, tree: Tree, file: str) -> bool:
        start = tree.start(file)
        return all(re.search(sign, start) for sign in self.signs)

    def names_splits(self, tree: Tree, file: str) -> bool:
        """Whether the file's content may say which split an image is in."""
        return False

    def other_name(self, name: str) -> str:
        """What an image may be called if there is none of its listed name."""
        return name

    def splits(self) -> list[str]:
        tree, files = self._files()
        found: list[str] = []
        for file, split in files.items():
            own = self.table(tree.root / file).images if self.names_splits(tree, file) else []
            found += [listed.split or split for listed in own] or [split]
        return list(dict.fromkeys(found))

    def read(self) -> Split:
        split, (tree, files) = self.split or WHOLE, self._files()
        tables = {file: self.table(tree.root / file) for file in files}
        known = {x.split or files[file] for file, table in tables.items() for x in table.images}
        if not files or split not in (WHOLE, *known, *files.values()):
            choices = did_you_mean(split, known) if files else f"It holds no {self.name} file."
            raise MkframeError(f"{self.path} has no split '{split}'. {choices}")
        images, rows = self._find_images(tree, tables)
        chosen: dict[str, Listed] = {}
        used = {}
        for file, listed, path in rows:
            if split in (WHOLE, listed.split or files[file]):
                used[file] = tables[file]
                _merge(chosen.setdefault(path, listed), listed, tree.root / file)
        if self.path == tree.root:
            beside = set(images.other_images(chosen)) - {row.image for row in rows}
            chosen |= {path: Listed(path, None) for path in sorted(beside)}
        named = list(zip(image_ids(list(chosen)), chosen, chosen.values(), strict=True))
        return Split(
            split,
            tree.root / next(iter(used)) if len(used) == 1 else tree.root,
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
            class_ids={k: v for table in used.values() for k, v in table.class_ids.items()},
            files=tuple(tree.root / file for file in used),
        )

    def _files(self) -> tuple[Tree, dict[str, str]]:
        """Each annotation file's split."""
        if self.path is None:
            raise MkframeError(f"The data set {self.name} needs a `path`.")
        if self.path.is_dir():
            tree = Tree(self.path)
            files = [x for x in tree.files(*self.suffixes) if self.recognises(tree, x)]
            # A file that is named for one image says nothing by its name.
            named = (folder_of(x) if stem(x).casefold() in tree.images else x for x in files)
            splits = with_rest_in_train(list(map(split_of, named)))
            return tree, dict(zip(files, splits, strict=True))
        if self.path.is_file() and self.path.name.lower().endswith(self.suffixes):
            tree = Tree(self.path.parent)
            if self.split or self.recognises(tree, self.path.name):
                split = split_of(f"{self.path.parent.name}/{self.path.name}") or WHOLE
                return tree, {self.path.name: split}
        return Tree(self.path), {}

    def _find_images(self, tree: Tree, tables: Mapping[str, Table]) -> tuple[Tree, list[_Row]]:
        """The images lie under the files' folder or, if that has no image at all, beside it."""
        before = ""
        if not tree.images and re.search(r"(?i)annot|label|data|split|meta", tree.root.name):
            tree, before = Tree(tree.root.parent), f"{tree.root.name}/"
        rows = []
        for file, table in tables.items():
            by_split = defaultdict(list)
            for listed in table.images:
                by_split[listed.split].append(listed)
            for split, own in by_split.items():
                for listed in own:
                    if stem(as_path(listed.name)).casefold() not in tree.images:
                        listed.name = self.other_name(listed.name)
                found = images_named(tree, (x.name for x in own), before + file, split or "")
                rows += [_Row(file, x, found.get(x.name, "")) for x in own]
        rows = _without_namesakes(rows)
        for row in rows:
            row.listed.path = tree.root / row.image if row.image in tree.image_paths else None
        for table in tables.values():
            if table.finish:
                table.finish()
        return tree, rows


def _without_namesakes(rows: Sequence[_Row]) -> list[_Row]:
    """Of files that give one image different objects, those whose paths are most like its own
    keep it. An image that is missing gets a path at which there is none."""

    def likeness(row: _Row) -> int:
        own = f"{row.file}/{row.listed.split or ''}/{folder_of(as_path(row.listed.name))}"
        return len({*words(own)} & {*words(folder_of(row.image))})

    claims = defaultdict(list)
    for row in rows:
        claims[row.image].append(row)
    best = {image: max(own, key=likeness) for image, own in claims.items() if len(own) > 1}
    taken, kept = set(claims), []
    for row in rows:
        rival = best.get(row.image, row)
        if not row.image or (
            rival.listed.objects != row.listed.objects and likeness(row) < likeness(rival)
        ):
            name = as_path(row.listed.name).replace("../", "")
            path = folder_of(row.file) + name
            row = row._replace(image=f"{row.file}/{name}" if path in taken else path)
        kept.append(row)
    return kept


def _merge(first: Listed, second: Listed, file: Path) -> None:
    """An image may be listed twice."""
    if first is second or second.objects is None:
        return
    if not first.objects:
        first.size, first.relative = second.size, second.relative
    elif second.objects and first.relative != second.relative:
        raise MkframeError(
            f"{file} lists {second.name} again, and only one of the two has its boxes in pixels. "
            "Remove one."
        )
    first.objects = list(dict.fromkeys((first.objects or []) + second.objects))
