"""LabelMe: a JSON file for each image, with its shapes' points from 0."""

import math
import re
from pathlib import Path
from typing import Any

from mkframe.api import Object
from mkframe.data import LARGE_FILE, is_label_file
from mkframe_builtins.datasets.numbers import flag, number, stated_size
from mkframe_builtins.datasets.outlines import NO_BOX, Box, around_ellipse, around_points
from mkframe_builtins.datasets.parsing import reading, text
from mkframe_builtins.datasets.per_image import Annotation, PerImageDataSet
from mkframe_builtins.datasets.tree import Tree


class LabelMe(PerImageDataSet):
    """The JSON files of LabelMe and AnyLabeling, one for each image."""

    name = "labelme"
    suffix = ".json"
    sign = r'"shapes"\s*:\s*\[|"imageData"\s*:'

    def annotation(self, path: Path) -> Annotation:
        with reading(path, "a LabelMe annotation") as file:
            content = file.json(LARGE_FILE)  # it may hold the whole image
            objects = tuple(
                Object(text(x["label"]), _box(x), flag(x.get("difficult"), "difficult"))
                for x in file.each("shape", content["shapes"])
            )
            size = stated_size(content.get("imageWidth"), content.get("imageHeight"))
            partial = flag((content.get("flags") or {}).get("partial"), "partial")
        return Annotation(objects, size, partial=partial)

    def _annotations(self, tree: Tree) -> list[str]:
        """The files of `mkframe label` lie among any others, such as a camera's metadata."""
        files = tree.files(self.suffix)
        if not any(is_label_file(tree.root / file) for file in files):
            return super()._annotations(tree)
        return [file for file in files if tree.shows([file], re.compile(self.sign))]


def _box(shape: Any) -> Box:
    if shape.get("shape_type") == "circle":
        centre, rim = ([number(x, "a point") for x in point] for point in shape["points"])
        radius = math.dist(centre, rim)
        return around_ellipse(centre[0], centre[1], radius, radius)
    if shape.get("shape_type") in ("point", "points"):
        return NO_BOX
    return around_points(shape["points"])
