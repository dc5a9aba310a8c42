"""The VGG Image Annotator: regions from 0, with attributes that the user has named."""

import json
import math
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from mkframe.api import Object
from mkframe.data import LARGE_FILE, CsvHeader, read_text
from mkframe_builtins.datasets import outlines
from mkframe_builtins.datasets.numbers import number
from mkframe_builtins.datasets.parsing import Reading, reading, text
from mkframe_builtins.datasets.tables import Listed, Table, TableDataSet

SHAPE_ATTRIBUTES = r"(?i)shape.?attributes"
_CLASS = ("class", "label", "name", "type", "category", "object")
_COLUMNS = ("filename", "regionshapeattributes", "regionattributes")


class Via(TableDataSet):
    """The VGG Image Annotator's CSV, its JSON and its projects."""

    name = "via"
    suffixes = (".csv", ".json")
    signs = (rf'{SHAPE_ATTRIBUTES}|"_via_settings"|"regions"\s*:', r'(?i)file.?name|"_via_')

    def table(self, path: Path) -> Table:
        images: dict[str, list[Object]] = defaultdict(list)
        with reading(path, "a VIA export") as file:
            regions = _from_json(file) if path.suffix.lower() == ".json" else _from_csv(file)
            for name, shape, attributes in regions:
                images[text(name)] += [Object(_label(attributes), _box(shape))] if shape else []
        # It lists every image of the project, so one without regions may not have been looked at.
        few = sum(not own for own in images.values()) <= max(1, len(images) / 5)
        return Table([Listed(name, own if own or few else None) for name, own in images.items()])


def _from_csv(file: Reading) -> Iterator[tuple[str, Any, Any]]:
    content = read_text(file.path, LARGE_FILE)
    header = CsvHeader.find(content, {*_COLUMNS}.issubset)
    if header is None:
        raise ValueError("it lacks a column filename, region_shape_attributes or region_attributes")
    for line, cells in header.rows(content, file.path):
        file.place = f"line {line}"
        name, shape, attributes = (cells[header.names.index(x)] for x in _COLUMNS)
        yield name, json.loads(shape or "{}"), json.loads(attributes or "{}")


def _from_json(file: Reading) -> Iterator[tuple[str, Any, Any]]:
    content = file.json(LARGE_FILE)
    for entry in file.each("image", content.get("_via_img_metadata", content).values()):
        yield entry["filename"], None, None
        regions = entry["regions"]
        for region in regions.values() if isinstance(regions, dict) else regions:
            yield entry["filename"], region["shape_attributes"], region["region_attributes"]


def _label(attributes: Any) -> str:
    named = {key.lower(): value for key, value in attributes.items()}
    values = [named[key] for key in _CLASS if named.get(key)][:1] or list(named.values())
    if len(values) > 1:
        raise ValueError(f"the class may be {' or '.join(attributes)}: name that attribute `class`")
    if values and isinstance(values[0], dict):  # check boxes
        return text("+".join(key for key, ticked in values[0].items() if ticked))
    return text(values[0]) if values else "object"


def _box(shape: Any) -> outlines.Box:
    def values(*names: str) -> outlines.Box:
        a, b, c, d = (number(shape[name], name) for name in names)
        return a, b, c, d

    match shape["name"]:
        case "rect":
            return outlines.from_corner(*values("x", "y", "width", "height"))
        case "circle":
            return outlines.around_ellipse(*values("cx", "cy", "r", "r"))
        case "ellipse":
            degrees = math.degrees(number(shape.get("theta", 0), "theta"))
            return outlines.around_ellipse(*values("cx", "cy", "rx", "ry"), degrees)
        case "polygon" | "polyline":
            points = zip(shape["all_points_x"], shape["all_points_y"], strict=True)
            return outlines.around_points(points)
    return outlines.NO_BOX
