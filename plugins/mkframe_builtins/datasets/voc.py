"""The formats of the PASCAL challenges, in the devkit's tree or in any folders."""

import dataclasses
import re
from pathlib import Path

from pydantic import Field

from mkframe.api import MkframeError, Split
from mkframe.data import read_bytes
from mkframe_builtins.datasets import pascal_text, voc_xml
from mkframe_builtins.datasets.label_studio import as_drawn
from mkframe_builtins.datasets.per_image import Annotation, PerImageDataSet
from mkframe_builtins.datasets.voc_download import ensure_split

LAST_11_POINT_YEAR = 2009


class Challenge(PerImageDataSet):
    year: int | None = Field(default=None, ge=2005, le=2012)
    """Which `VOCdevkit/VOC<year>` to read."""

    def folder(self) -> Path:
        """The one year's folder under `path`, or else `path`."""
        if self.path is not None:
            years = f"VOC{self.year or '[0-9]' * 4}"
            found = [*self.path.glob(years), *self.path.glob(f"VOCdevkit/{years}")]
            return found[0] if len(found) == 1 else self.path
        if self.year is None or self.split is None:
            raise MkframeError(f"The data set {self.name} needs a `path`, or `year` and `split`.")
        return ensure_split(self.year, self.split)

    def read(self) -> Split:
        split = super().read()
        named_year = re.fullmatch(r"VOC(\d{4})", split.source.resolve().name)
        year = int(named_year[1]) if named_year else self.year
        metric = "11-point" if year and year <= LAST_11_POINT_YEAR else "area"
        return dataclasses.replace(split, metric=metric)


class Voc(Challenge):
    """PASCAL VOC XML. Without a path, a year of the challenge, downloaded if it is absent."""

    name = "voc"
    suffix = ".xml"
    sign = r"<annotation[\s>/]"

    def annotation(self, path: Path) -> Annotation:
        objects, size = voc_xml.read_annotation(path)
        if b">Label Studio<" in read_bytes(path) and (drawn := as_drawn(objects, size)):
            return Annotation(tuple(drawn), size, relative=True)
        return Annotation(objects, size)


class PascalText(Challenge):
    """The text annotations of VOC2005 and VOC2006, and of the INRIA and Penn-Fudan pedestrians."""

    name = "pascal-text"
    suffix = ".txt"
    sign = r"PASCAL Annotation Version|Bounding box for object"

    def annotation(self, path: Path) -> Annotation:
        return Annotation(*pascal_text.read_annotation(path))
