"""Each format's files, as CVAT, Label Studio and LabelMe import them."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import yaml
from lxml import etree

from mkframe.data.annotations import Object, Record
from mkframe.data.label_files import label_file_text
from mkframe.errors import MkframeError


class Named(NamedTuple):
    """An image under a name that no other image of the data set has."""

    stem: str
    suffix: str
    size: tuple[int, int]
    record: Record

    @property
    def name(self) -> str:
        return self.stem + self.suffix

    @property
    def is_labelled(self) -> bool:
        return self.record.objects is not None

    @property
    def objects(self) -> tuple[Object, ...]:
        return self.record.objects or ()


type Splits = Mapping[str, Sequence[Named]]
type Files = Iterator[tuple[str, str | Named]]
"""Each file's path, with its text or its image."""


class Layout(NamedTuple):
    files: Callable[[Splits, Sequence[str]], Files]
    flags: tuple[str, ...] = ()
    """Those of an object's and an image's flags that the format can hold."""


def _yolo(splits: Splits, classes: Sequence[str]) -> Files:
    """CVAT and Ultralytics read `data.yaml`. Label Studio reads one split's folder."""
    numbers = {label: number for number, label in enumerate(classes)}
    config = {split: f"{split}/images" for split in splits} | {"names": dict(enumerate(classes))}
    yield "data.yaml", yaml.safe_dump(config, sort_keys=False, allow_unicode=True)
    for split, images in splits.items():
        yield f"{split}/classes.txt", "".join(" ".join(x.splitlines()) + "\n" for x in classes)
        for image in images:
            yield f"{split}/images/{image.name}", image
            if image.is_labelled:
                rows = (_yolo_row(numbers[x.label], x, *image.size) for x in image.objects)
                yield f"{split}/labels/{image.stem}.txt", "".join(rows)


def _yolo_row(number: int, item: Object, width: int, height: int) -> str:
    x1, y1, x2, y2 = item.box
    values = (x1 + x2) / 2 / width, (y1 + y2) / 2 / height, (x2 - x1) / width, (y2 - y1) / height
    return f"{number} {' '.join(f'{x:.8f}' for x in values)}\n"


def _voc(splits: Splits, classes: Sequence[str]) -> Files:
    # Without this file CVAT takes its task's labels, which is better than a name cut at a colon.
    if all(label.isprintable() and ":" not in label and label[0] != "#" for label in classes):
        yield "labelmap.txt", "".join(f"{x}:::\n" for x in dict.fromkeys(["background", *classes]))
    for split, images in splits.items():
        yield f"ImageSets/Main/{split}.txt", "".join(f"{image.stem}\n" for image in images)
        for image in images:
            yield f"JPEGImages/{image.name}", image
            if image.is_labelled:
                yield f"Annotations/{image.stem}.xml", _voc_xml(image)


def _voc_xml(image: Named) -> str:
    width, height = image.size
    root = _element("annotation", {"folder": "JPEGImages", "filename": image.name})
    root.append(_element("size", {"width": width, "height": height, "depth": 3}))
    for label, (x1, y1, x2, y2), difficult, truncated, _ in image.objects:
        flags = {"truncated": int(truncated), "difficult": int(difficult)}
        root.append(_element("object", {"name": label, "pose": "Unspecified", **flags}))
        # Corners count from 1. Two that are equal would read as a box without area.
        corners = {"xmin": min(x1 + 1, x2 - 0.01), "ymin": min(y1 + 1, y2 - 0.01)}
        corners |= {"xmax": x2, "ymax": y2}
        root[-1].append(_element("bndbox", {k: _number(v) for k, v in corners.items()}))
    return etree.tostring(root, encoding="unicode", pretty_print=True)


def _element(tag: str, children: Mapping[str, object]) -> Any:
    node = etree.Element(tag)
    for name, value in children.items():
        try:
            etree.SubElement(node, name).text = str(value)
        except ValueError as error:
            raise MkframeError(f"XML cannot hold {value!r}. Choose another format.") from error
    return node


def _coco(splits: Splits, classes: Sequence[str]) -> Files:
    numbers = {label: number for number, label in enumerate(classes, 1)}
    categories = [{"id": n, "name": label, "supercategory": ""} for label, n in numbers.items()]
    first_image = first_box = 1
    for split, images in splits.items():
        yield from ((f"images/{split}/{image.name}", image) for image in images)
        numbered = list(enumerate(images, first_image))
        boxes = [(number, item) for number, image in numbered for item in image.objects]
        content: dict[str, object] = {"info": {}, "licenses": [], "categories": categories}
        content["images"] = [
            {"id": number, "file_name": x.name, "width": x.size[0], "height": x.size[1]}
            for number, x in numbered
        ]
        if any(image.is_labelled for image in images):
            content["annotations"] = [
                {"id": own, "image_id": number, "category_id": numbers[x.label], **_coco_box(x)}
                for own, (number, x) in enumerate(boxes, first_box)
            ]
        yield f"annotations/instances_{split}.json", json.dumps(content)
        first_image, first_box = first_image + len(images), first_box + len(boxes)


def _coco_box(item: Object) -> dict[str, object]:
    x1, y1, x2, y2 = item.box
    return {
        "bbox": [_number(x) for x in (x1, y1, x2 - x1, y2 - y1)],
        "area": _number((x2 - x1) * (y2 - y1)),
        "segmentation": [],  # for CVAT and Label Studio to take it as a rectangle
        "iscrowd": int(item.crowd),
    }


def _labelme(splits: Splits, classes: Sequence[str]) -> Files:
    for split, images in splits.items():
        folder = f"{split}/" if len(splits) > 1 else ""
        for image in images:
            yield folder + image.name, image
            if image.is_labelled:
                yield f"{folder}{image.stem}.json", label_file_text(image.record, image.name)


def _number(value: float) -> float:
    """Whole where it can be, since many readers take nothing else."""
    rounded = round(float(value), 4)
    return int(rounded) if rounded.is_integer() else rounded


LAYOUTS = {
    "yolo": Layout(_yolo),
    "voc": Layout(_voc, ("difficult", "truncated")),
    "coco": Layout(_coco, ("crowd",)),
    "labelme": Layout(_labelme, ("difficult", "truncated", "crowd", "partial")),
}
