"""COCO's JSON. A box is `x, y, width, height`, from 0."""

import mmap
from pathlib import Path
from typing import Any

from mkframe.api import Object
from mkframe.data import LARGE_FILE
from mkframe_builtins.datasets import outlines
from mkframe_builtins.datasets.label_studio import as_drawn
from mkframe_builtins.datasets.numbers import flag, number, stated_size
from mkframe_builtins.datasets.parsing import reading, text
from mkframe_builtins.datasets.tables import Listed, Table, TableDataSet
from mkframe_builtins.datasets.tree import Tree, stem


class Coco(TableDataSet):
    """COCO JSON: one file, or one for each split."""

    name = "coco"
    suffixes = (".json",)

    def recognises(self, tree: Tree, file: str) -> bool:
        # COCO itself comes with captions and keypoints for the same images.
        if self.path == tree.root and stem(file).startswith(("captions_", "person_key")):
            return False
        start = tree.start(file).lstrip()
        # Not the lists of Create ML and Label Studio, nor LabelMe's files, which may be many.
        other = start[:1] in ("", "[") or '"shapes":' in start[:200]
        return not other and _is_coco(tree.root / file)

    def table(self, path: Path) -> Table:
        names, images, used = {}, {}, {}
        with reading(path, "COCO JSON") as file:
            content = file.json(LARGE_FILE)
            if not isinstance(content, dict):
                raise ValueError("it is a list, as results are, and not an object")
            for entry in file.each("category", content["categories"]):
                names[_key(entry["id"])] = text(entry["name"]), entry["id"]
            annotated = "annotations" in content
            for entry in file.each("image", content["images"]):
                if _key(entry["id"]) in images:
                    raise ValueError(f"another image has the id {entry['id']} too")
                size = stated_size(entry.get("width"), entry.get("height"))
                images[_key(entry["id"])] = Listed(
                    text(entry["file_name"]), [] if annotated else None, size, entry["id"]
                )
            for entry in file.each("annotation", content.get("annotations", ())):
                label, used[label] = _known(names, entry, "category_id")
                crowd = flag(entry.get("iscrowd"), "iscrowd")
                item = Object(label, _box(entry), difficult=crowd, crowd=crowd)
                _known(images, entry, "image_id").objects.append(item)
        if "Label Studio" in str(content.get("info")):
            for image in images.values():
                if drawn := as_drawn(image.objects or (), image.size):
                    image.objects, image.relative = drawn, True
        # A parent category without boxes may have the name of its child.
        return Table(list(images.values()), dict(names.values()) | used)


def _is_coco(path: Path) -> bool:
    if path.stat().st_size > LARGE_FILE:
        return True  # so that it is refused by name, without a search
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:

        def has(key: str) -> bool:
            return any(content.find(f'"{key}"'.encode(x)) >= 0 for x in ("utf-8", "utf-16-le"))

        # Not all keys are asked for, so that a file that is cut short is not passed over.
        return has("images") and (has("categories") or has("file_name"))


def _key(value: Any) -> str:
    """One id, whether it is written as 7, 7.0 or "7"."""
    if not isinstance(value, int | float | str):
        raise ValueError(f"the id {str(value)[:20]} is neither a number nor text")
    return str(int(value) if isinstance(value, float) and value.is_integer() else value).strip()


def _known(by_id: dict[str, Any], entry: Any, key: str) -> Any:
    if _key(entry[key]) not in by_id:
        raise ValueError(f"the {key} {entry[key]} is not listed")
    return by_id[_key(entry[key])]


def _box(entry: Any) -> outlines.Box:
    if not entry.get("bbox"):
        polygons = entry.get("segmentation") or entry["bbox"]
        if not isinstance(polygons, list):
            return outlines.NO_BOX
        values = [x for polygon in polygons for x in polygon]
        return outlines.around_points(zip(values[::2], values[1::2], strict=True))
    if not isinstance(entry["bbox"], list) or len(entry["bbox"]) != 4:
        raise ValueError("the bbox is not [x, y, width, height]")
    box = outlines.from_corner(*(number(x, "a value of the bbox") for x in entry["bbox"]))
    attributes = entry.get("attributes")  # CVAT's
    degrees = attributes.get("rotation") if isinstance(attributes, dict) else None
    return outlines.around_turned(box, number(degrees or 0, "rotation"))
