"""One annotation in the XML of PASCAL VOC, whose boxes count from 1 and include their far edge."""

import math
import os
from pathlib import Path
from xml.etree import ElementTree

from mkframe.api import MkframeError, Object

MAX_BYTES = 10_000_000
_CORNERS = ("xmin", "ymin", "xmax", "ymax")
_FLAGS = {"": False, "0": False, "false": False, "unspecified": False, "1": True, "true": True}


def read_annotation(path: Path) -> tuple[tuple[Object, ...], tuple[int, int] | None]:
    """The objects, and the (width, height) that the file states."""
    try:
        with path.open("rb", buffering=0) as file:
            if os.fstat(file.fileno()).st_size > MAX_BYTES:
                raise ValueError(f"it is larger than {MAX_BYTES:,} bytes")
            content = file.read()
        if not content.strip():
            return (), None
        # Expat itself limits the expansion of entities, and ElementTree fetches no external one.
        root = ElementTree.fromstring(content.lstrip())
        if root.tag != "annotation":
            raise ValueError(f"it begins with <{root.tag}>, not with <annotation>")
        objects = tuple(_object(node, n) for n, node in enumerate(root.findall("object"), 1))
    except (ElementTree.ParseError, ValueError, LookupError) as error:
        raise MkframeError(
            f"{path} is not a VOC annotation: {error}. Mend or remove it."
        ) from error
    return objects, _size(root.find("size"))


def _object(node: ElementTree.Element, number: int) -> Object:
    label, corners = (node.findtext("name") or "").strip(), node.find("bndbox")
    if not label or corners is None:
        raise ValueError(f"object {number} lacks its <name> or its <bndbox>")
    x1, y1, x2, y2 = (_coordinate(corners, corner, number) for corner in _CORNERS)
    # The lesser corner is the one that counts from 1, also where the two are in reverse order.
    x1, x2 = (x1 - 1, x2) if x1 < x2 else (x1, x2 - (x1 > x2))
    y1, y2 = (y1 - 1, y2) if y1 < y2 else (y1, y2 - (y1 > y2))
    flags = (_flag(node, flag, number) for flag in ("difficult", "truncated"))
    return Object(label, (x1, y1, x2, y2), *flags)


def _coordinate(corners: ElementTree.Element, name: str, number: int) -> float:
    text = corners.findtext(name) or ""
    try:
        value = float(text)
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise ValueError(f"<{name}> of object {number} is '{text[:20]}', not a number such as 12.5")
    return value


def _flag(node: ElementTree.Element, name: str, number: int) -> bool:
    text = (node.findtext(name) or "").strip().lower()
    if text not in _FLAGS:
        raise ValueError(f"<{name}> of object {number} is '{text[:20]}', not 0 or 1")
    return _FLAGS[text]


def _size(node: ElementTree.Element | None) -> tuple[int, int] | None:
    if node is None:
        return None
    try:
        return int(float(node.findtext("width", ""))), int(float(node.findtext("height", "")))
    except (ValueError, OverflowError):
        return None  # the image gives the size
