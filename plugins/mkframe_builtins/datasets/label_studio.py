"""Label Studio: a list of tasks, whose coordinates are percentages of the displayed image."""

import functools
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from mkframe.api import Object
from mkframe.data import IMAGE_SUFFIXES, LARGE_FILE, image_size
from mkframe.errors import ImageError
from mkframe_builtins.datasets import outlines
from mkframe_builtins.datasets.numbers import number, stated_size
from mkframe_builtins.datasets.parsing import JSON_LIST, reading, text
from mkframe_builtins.datasets.tables import Listed, Table, TableDataSet

_LABELS = ("rectanglelabels", "polygonlabels", "ellipselabels", "keypointlabels", "labels")


class LabelStudio(TableDataSet):
    """Label Studio's export as JSON or JSON-MIN."""

    name = "label-studio"
    suffixes = (".json",)
    signs = (
        JSON_LIST,
        r'"(result|original_width|rectanglelabels|total_annotations)"\s*:|"data"\s*:\s*\{',
    )

    def other_name(self, name: str) -> str:
        """An upload gets eight digits before its name."""
        return re.sub(r"(^|/)[0-9a-f]{8}-(?=[^/]+$)", r"\1", name)

    def table(self, path: Path) -> Table:
        with reading(path, "a Label Studio export") as file:
            tasks = file.json(LARGE_FILE)
            images = [Listed(_image(x), None, relative=True) for x in file.each("task", tasks)]
        return Table(images, finish=functools.partial(_add_objects, path, tasks, images))


def _image(task: Any) -> str:
    for value in task.get("data", task).values():
        if isinstance(value, str):
            name = unquote(value.split("?d=")[-1].partition("?")[0])
            if name.lower().endswith(IMAGE_SUFFIXES):
                return text(name)
    raise ValueError("no image is named")


def _add_objects(path: Path, tasks: Sequence[Any], images: Sequence[Listed]) -> None:
    with reading(path, "a Label Studio export") as file:
        for task, listed in file.each("task", zip(tasks, images, strict=True)):
            regions = _regions(task)
            if regions is not None:
                listed.objects = [Object(_label(x), _box(x, listed.path)) for x in regions]


def _regions(task: Any) -> list[Any] | None:
    """Those of the ground truth, or else of the latest annotation. None if there is none."""
    if "data" not in task:  # JSON-MIN
        lists = [x for x in task.values() if isinstance(x, list)]
        regions = [x for own in lists for x in own if isinstance(x, dict) and _is_shape(x)]
        return regions if regions or task.get("annotation_id") else None
    done = task.get("annotations") or task.get("completions") or ()
    done = sorted(
        (x for x in done if not x.get("was_cancelled")), key=lambda x: bool(x.get("ground_truth"))
    )
    if not done:
        return None
    # A shape and its label may be two results with one id.
    merged: dict[Any, dict[str, Any]] = {}
    for place, result in enumerate(done[-1]["result"]):
        merged.setdefault(result.get("id", place), {}).update(result | result.get("value", {}))
    return list(filter(_is_shape, merged.values()))


def _is_shape(region: Any) -> bool:
    return any(key in region for key in ("x", "points", "rle"))


def _label(region: Any) -> str:
    return text(next((region[key][0] for key in _LABELS if region.get(key)), "object"))


def _box(region: Any, image: Path | None) -> outlines.Box:
    if "points" in region:
        return _scaled(outlines.around_points(region["points"]), 0.01, 0.01)
    keys = ("radiusX", "radiusY") if "radiusX" in region else ("width", "height")
    if keys[1] not in region:
        return outlines.NO_BOX
    degrees = number(region.get("rotation") or 0, "rotation")
    width, height = _size(region, image) if degrees else (1, 1)  # a turn needs square pixels
    x, y, across, down = (number(region[key], key) for key in ("x", "y", *keys))
    x, y, across, down = _scaled((x, y, across, down), width / 100, height / 100)
    if "radiusX" in region:
        box = outlines.around_ellipse(x, y, across, down, degrees)
    else:
        box = outlines.around_turned(outlines.from_corner(x, y, across, down), degrees, (x, y))
    return _scaled(box, 1 / width, 1 / height)


def _size(region: Any, image: Path | None) -> tuple[int, int]:
    """The displayed size, which the stated one is not if EXIF turns the image."""
    stated = stated_size(region.get("original_width"), region.get("original_height")) or (1, 1)
    try:
        return image_size(image)[0] if image else stated
    except ImageError:
        return stated


def _scaled(box: outlines.Box, across: float, down: float) -> outlines.Box:
    return box[0] * across, box[1] * down, box[2] * across, box[3] * down


def as_drawn(objects: Sequence[Object], size: tuple[int, int] | None) -> list[Object] | None:
    """The fractions that were drawn, from the pixels of an export as COCO or VOC.

    Those are fractions times the stated size, which is the unturned one for a portrait photo.
    None if the boxes do not lie within that size.
    """
    if not size or min(size) <= 0:
        return None
    drawn = [x._replace(box=_scaled(x.box, 1 / size[0], 1 / size[1])) for x in objects]
    return drawn if all(max(x.box) < 1.02 for x in drawn) else None
