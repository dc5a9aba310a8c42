"""COCO's JSON. A box is `x, y, width, height`, from 0."""

import json
import mmap
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from mkframe.api import MkframeError, Object
from mkframe.data import LARGE_FILE, read_bytes
from mkframe_builtins.datasets.numbers import flag, number, stated_size
from mkframe_builtins.datasets.tables import Listed, Table, TableDataSet
from mkframe_builtins.datasets.tree import Tree, stem


class Coco(TableDataSet):
    """COCO JSON: one file, or one for each split."""

    name = "coco"
    suffixes = (".json",)

    def recognised(self, tree: Tree, files: Sequence[str]) -> list[str]:
        found = [x for x in files if tree.start(x) and _is_coco(tree.root / x)]
        # COCO itself comes with captions and keypoints for the same images.
        return [file for file in found if not stem(file).startswith(("captions_", "person_key"))]

    def table(self, path: Path) -> Table:
        place = "the file"
        try:
            content = json.loads(read_bytes(path, LARGE_FILE))
            if not isinstance(content, dict):
                raise ValueError("it is a list, as results are, and not an object")
            names, images = {}, {}
            for count, entry in enumerate(content["categories"], 1):
                place = f"category {count}"
                names[_key(entry["id"])] = _text(entry["name"]), entry["id"]
            annotated = "annotations" in content
            for count, entry in enumerate(content["images"], 1):
                place = f"image {count}"
                if _key(entry["id"]) in images:
                    raise ValueError(f"another image has the id {entry['id']} too")
                size = stated_size(entry.get("width"), entry.get("height"))
                images[_key(entry["id"])] = Listed(
                    _text(entry["file_name"]), [] if annotated else None, size, entry["id"]
                )
            used = {}
            for count, entry in enumerate(content.get("annotations", ()), 1):
                place = f"annotation {count}"
                label, used[label] = _known(names, entry, "category_id")
                crowd = flag(entry.get("iscrowd"), "iscrowd")
                item = Object(label, _box(entry), difficult=crowd, crowd=crowd)
                _known(images, entry, "image_id").objects.append(item)
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
            cause = f"{error} is missing" if isinstance(error, KeyError) else str(error)[:200]
            raise MkframeError(f"{path} is not COCO JSON: in {place}, {cause}. Mend it.") from error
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


def _text(value: Any) -> str:
    if not isinstance(value, int | str) or not str(value).strip():
        raise ValueError(f"the name {str(value)[:20]!r} is empty, or not text")
    return str(value).strip().encode("utf-8").decode()  # refuses half of a surrogate pair


def _known(by_id: dict[str, Any], entry: Any, key: str) -> Any:
    if _key(entry[key]) not in by_id:
        raise ValueError(f"the {key} {entry[key]} is not listed")
    return by_id[_key(entry[key])]


def _box(entry: Any) -> tuple[float, float, float, float]:
    if not entry.get("bbox") and entry.get("segmentation"):
        values = [number(x, "a point") for polygon in entry["segmentation"] for x in polygon]
        return min(values[::2]), min(values[1::2]), max(values[::2]), max(values[1::2])
    if not isinstance(entry["bbox"], list) or len(entry["bbox"]) != 4:
        raise ValueError("the bbox is not [x, y, width, height]")
    x, y, width, height = (number(value, "a value of the bbox") for value in entry["bbox"])
    return x, y, x + width, y + height
