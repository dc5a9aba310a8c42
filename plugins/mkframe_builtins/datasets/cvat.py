"""CVAT for images: one XML file, with coordinates from 0."""

from pathlib import Path
from typing import Any

from mkframe.api import Object
from mkframe.data import LARGE_FILE
from mkframe_builtins.datasets import outlines
from mkframe_builtins.datasets.numbers import number, stated_size
from mkframe_builtins.datasets.parsing import reading, text
from mkframe_builtins.datasets.tables import Listed, Table, TableDataSet
from mkframe_builtins.datasets.tree import Tree, split_of


class Cvat(TableDataSet):
    """The XML that CVAT exports as "CVAT for images"."""

    name = "cvat"
    suffixes = (".xml",)
    signs = (r"<annotations[\s>]", r"<(version|meta|image)[\s>]")

    def names_splits(self, tree: Tree, file: str) -> bool:
        return True

    def table(self, path: Path) -> Table:
        with reading(path, "CVAT for images") as file:
            root = file.xml(LARGE_FILE, "annotations")
            if root.find("track") is not None:
                raise ValueError("it holds a video's tracks, which CVAT can export for images too")
            images = [_image(node) for node in file.each("image", root.findall("image"))]
        if any(image.split for image in images):
            for image in images:
                image.split = image.split or "train"
        return Table(images)


def _image(node: Any) -> Listed:
    objects = [Object(text(x.attrib["label"]), _box(x)) for x in node if x.tag != "tag"]
    size = stated_size(node.get("width"), node.get("height"))
    return Listed(text(node.attrib["name"]), objects, size, split=split_of(node.get("subset", "")))


def _box(shape: Any) -> outlines.Box:
    def values(*names: str) -> outlines.Box:
        a, b, c, d = (number(shape.attrib[name], name) for name in names)
        return a, b, c, d

    degrees = number(shape.get("rotation", 0), "rotation")
    match shape.tag:
        case "box":
            return outlines.around_turned(values("xtl", "ytl", "xbr", "ybr"), degrees)
        case "ellipse":
            return outlines.around_ellipse(*values("cx", "cy", "rx", "ry"), degrees)
        case "mask":
            return outlines.from_corner(*values("left", "top", "width", "height"))
        case "polygon" | "polyline":
            return outlines.around_points(x.split(",") for x in shape.attrib["points"].split(";"))
    return outlines.NO_BOX
