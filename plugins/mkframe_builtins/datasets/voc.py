"""The formats of the PASCAL challenges, in the devkit's tree or in any folders."""

import re
from abc import abstractmethod
from pathlib import Path
from typing import ClassVar

from pydantic import Field

from mkframe.api import WHOLE, DataSet, MkframeError, Object, Record, Split
from mkframe_builtins.datasets import pascal_text, voc_xml
from mkframe_builtins.datasets.per_image import Layout, listings
from mkframe_builtins.datasets.tree import Tree
from mkframe_builtins.datasets.voc_download import ensure_split

LAST_11_POINT_YEAR = 2009


class Challenge(DataSet):
    suffix: ClassVar[str]
    sign: ClassVar[str]
    """A pattern that the start of an annotation matches."""

    year: int | None = Field(default=None, ge=2005, le=2012)
    """Which `VOCdevkit/VOC<year>` to read."""

    @abstractmethod
    def annotation(self, path: Path) -> tuple[tuple[Object, ...], tuple[int, int] | None]:
        """The objects, and the (width, height) that the file states."""

    def splits(self) -> list[str]:
        if self.path is None or not self.path.is_dir():
            return []
        tree = Tree(self._folder(self.path))
        annotations = self._annotations(tree)
        return Layout(tree, annotations, listings(tree)).splits() if annotations else []

    def read(self) -> Split:
        split = self.split or WHOLE
        if self.path is not None:
            folder = self._folder(self.path)
        elif self.year is not None and self.split is not None:
            folder = ensure_split(self.year, self.split)
        else:
            raise MkframeError(f"The data set {self.name} needs a `path`, or `year` and `split`.")
        if not folder.is_dir():
            raise MkframeError(f"{folder} is not a folder.")
        tree = Tree(folder)
        records = tuple(
            Record(name, image, *self.annotation(annotation))
            if annotation
            else Record(name, image, None)
            for name, annotation, image in Layout(
                tree, self._annotations(tree), listings(tree)
            ).items(split)
        )
        named_year = re.fullmatch(r"VOC(\d{4})", folder.resolve().name)
        year = int(named_year[1]) if named_year else self.year
        metric = "11-point" if year and year <= LAST_11_POINT_YEAR else "area"
        return Split(split, folder, records, metric)

    def _folder(self, path: Path) -> Path:
        """The one year's folder under `path`, or else `path`."""
        years = f"VOC{self.year or '[0-9]' * 4}"
        found = [*path.glob(years), *path.glob(f"VOCdevkit/{years}")]
        return found[0] if len(found) == 1 else path

    def _annotations(self, tree: Tree) -> list[str]:
        """All files of the format's kind in the folders whose first files show the format."""
        return [
            file
            for files in tree.by_folder(self.suffix)
            if tree.shows(files, re.compile(self.sign))
            for file in files
            if not re.search(r"(?i)(^|/)(readme|licen[cs]e)[^/]*$", file)
        ]


class Voc(Challenge):
    """PASCAL VOC XML. Without a path, a year of the challenge, downloaded if it is absent."""

    name = "voc"
    suffix = ".xml"
    sign = r"<annotation[\s>/]"

    def annotation(self, path: Path) -> tuple[tuple[Object, ...], tuple[int, int] | None]:
        return voc_xml.read_annotation(path)


class PascalText(Challenge):
    """The text annotations of VOC2005 and VOC2006, and of the INRIA and Penn-Fudan pedestrians."""

    name = "pascal-text"
    suffix = ".txt"
    sign = r"PASCAL Annotation Version|Bounding box for object"

    def annotation(self, path: Path) -> tuple[tuple[Object, ...], tuple[int, int] | None]:
        return pascal_text.read_annotation(path)
