"""Moves boxes from the frame in which they were drawn to the pixels of the displayed image.

The size that an annotation states tells that frame: the image may have been resized since, or the
tool may have ignored its EXIF turn. But the stated size may itself be wrong, which the boxes show.
"""

import dataclasses
import math
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from mkframe.data.annotations import Record, boxes_of
from mkframe.data.images import ImageInfo
from mkframe.ops.boxes import rescaled

Size = tuple[int, int]


def in_displayed_frame(
    images: Sequence[tuple[Record, ImageInfo | None]], repairs: dict[str, list[str]]
) -> list[Record]:
    """The records with their images' sizes. One whose image was not read has none."""
    differing = defaultdict(list)
    for record, info in images:
        if info and record.objects and (stated := _stated(record)) and stated != info.size:
            differing[stated].append((record, info))
    wrong = {stated for stated, own in differing.items() if _is_wrong(stated, own)}
    return [
        _moved(record, info, _stated(record) in wrong, repairs)
        if info
        else dataclasses.replace(record, size=None)
        for record, info in images
    ]


def _stated(record: Record) -> Size | None:
    return record.size if record.size and min(record.size) > 0 and not record.relative else None


def _fits(record: Record, size: Size) -> bool:
    limits = np.tile(size, 2) * 1.01 + 2
    return bool((boxes_of(record.objects or ()) <= limits).all())


def _is_wrong(stated: Size, images: Sequence[tuple[Record, ImageInfo]]) -> bool:
    """Whether the boxes suit the images themselves better than the size that they all state."""
    fits = [(_fits(record, stated), _fits(record, info.size)) for record, info in images]
    only_stated, only_image = fits.count((True, False)), fits.count((False, True))
    if only_stated or only_image:
        return only_image > max(only_stated, len(images) / 10)
    # Both fit. But many boxes do not all keep to one corner of the frame that they were drawn in.
    boxes = sum(len(record.objects or ()) for record, _ in images)
    cornered = boxes >= 10 and all(math.prod(x.size) < 0.6 * math.prod(stated) for _, x in images)
    return cornered or all(x.size == stated[::-1] and not x.swapped for _, x in images)


def _moved(record: Record, info: ImageInfo, wrong: bool, repairs: dict[str, list[str]]) -> Record:
    stated, objects = _stated(record), record.objects
    if not objects or not (record.relative or (stated and stated != info.size)):
        return dataclasses.replace(record, size=info.size, relative=False)
    boxes = boxes_of(objects)
    if stated is None:
        boxes = rescaled(boxes, (1, 1), info.size)
    elif wrong and (_fits(record, info.size) or not _fits(record, stated)):
        kind = "images whose stated size does not suit their boxes, and is ignored"
        repairs[kind].append(_with_sizes(record.id, stated, info.size))
    else:
        unturned = info.swapped and (stated[0] - stated[1]) * (info.size[0] - info.size[1]) < 0
        frame = (info.size[1], info.size[0]) if unturned else info.size
        if stated != frame:
            kind = "images whose boxes were scaled from the stated size to the image's"
            repairs[kind].append(_with_sizes(record.id, stated, frame))
            boxes = rescaled(boxes, stated, frame)
        if unturned:
            repairs["images whose boxes were turned as their EXIF says"].append(record.id)
            boxes = info.displayed(boxes)
    # Fractions have few digits. Rounding gives whole pixels back, where the boxes had them.
    rounded = np.round(boxes, 2).tolist()
    objects = tuple(x._replace(box=tuple(b)) for x, b in zip(objects, rounded, strict=True))
    return dataclasses.replace(record, objects=objects, size=info.size, relative=False)


def _with_sizes(name: str, stated: Size, size: Size) -> str:
    return f"{name}: {stated[0]} × {stated[1]} stated, {size[0]} × {size[1]} found"
