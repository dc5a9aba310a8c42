"""One annotation in the XML of PASCAL VOC."""

import math
from pathlib import Path
from typing import Any

from mkframe.api import Object
from mkframe.data import SMALL_FILE, read_bytes
from mkframe_builtins.datasets.numbers import flag, from_one, number, stated_size
from mkframe_builtins.datasets.outlines import around_turned, from_centre
from mkframe_builtins.datasets.parsing import reading

_CORNERS = ("xmin", "ymin", "xmax", "ymax")


def read_annotation(path: Path) -> tuple[tuple[Object, ...], tuple[int, int] | None]:
    if path.stat().st_size < 16 and not read_bytes(path).strip():
        return (), None
    with reading(path, "a VOC annotation") as file:
        root = file.xml(SMALL_FILE, "annotation")
        objects = tuple(map(_object, file.each("object", root.iterchildren("object"))))
    stated = _texts(next(root.iterchildren("size"), ()))
    return objects, stated_size(stated.get("width"), stated.get("height"))


def _texts(node: Any) -> dict[str, str]:
    return {child.tag: (child.text or "").strip() for child in reversed(node)}


def _object(node: Any) -> Object:
    parts, texts = {child.tag: child for child in reversed(node)}, _texts(node)
    if not texts.get("name") or not {"bndbox", "robndbox"} & {*parts}:
        raise ValueError("it lacks its <name> or its <bndbox>")
    if "bndbox" in parts:
        corners = _texts(parts["bndbox"])
        box = from_one(*[number(corners.get(x, ""), x) for x in _CORNERS])
    else:  # roLabelImg's
        values = _texts(parts["robndbox"])
        *upright, angle = (number(values[x], x) for x in ("cx", "cy", "w", "h", "angle"))
        box = around_turned(from_centre(*upright), math.degrees(angle))
    return Object(texts["name"], box, *[flag(texts.get(x), x) for x in ("difficult", "truncated")])
