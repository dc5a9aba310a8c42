"""One annotation in the XML of PASCAL VOC."""

from pathlib import Path
from xml.etree import ElementTree

from mkframe.api import MkframeError, Object
from mkframe.data import read_bytes
from mkframe_builtins.datasets.numbers import flag, from_one, number, stated_size

_CORNERS = ("xmin", "ymin", "xmax", "ymax")


def read_annotation(path: Path) -> tuple[tuple[Object, ...], tuple[int, int] | None]:
    content = read_bytes(path)
    if not content.strip():
        return (), None
    try:
        # Expat itself limits the expansion of entities, and ElementTree fetches no external one.
        root = ElementTree.fromstring(content.lstrip())
        if root.tag != "annotation":
            raise ValueError(f"it begins with <{root.tag}>, not with <annotation>")
        objects = tuple(_object(node, n) for n, node in enumerate(root.findall("object"), 1))
    except (ElementTree.ParseError, ValueError, LookupError) as error:
        raise MkframeError(
            f"{path} is not a VOC annotation: {error}. Mend or remove it."
        ) from error
    size = root.find("size")
    if size is None:
        return objects, None
    return objects, stated_size(size.findtext("width"), size.findtext("height"))


def _object(node: ElementTree.Element, place: int) -> Object:
    label, corners = (node.findtext("name") or "").strip(), node.find("bndbox")
    if not label or corners is None:
        raise ValueError(f"object {place} lacks its <name> or its <bndbox>")
    try:
        box = from_one(*[number(corners.findtext(x, ""), x) for x in _CORNERS])
        return Object(label, box, *[flag(node.findtext(x), x) for x in ("difficult", "truncated")])
    except ValueError as error:
        raise ValueError(f"in object {place}, {error}") from error
