"""What may be a mistake in a split, but may also be meant. It is pointed out and left as it is."""

import difflib
import itertools
import re
from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from mkframe.data.annotations import Split, boxes_of
from mkframe.data.repairs import class_key
from mkframe.ops.boxes import box_iou

SAME_OBJECT = 0.9
SAME_NAME = 0.87
_MOST_PAIRED = 2000


def label_warnings(split: Split) -> dict[str, list[str]]:
    """By kind, the images or classes in question."""
    found = {
        "images with two boxes in nearly one place": [
            record.id for record in split.records if _has_twins(boxes_of(record.objects or ()))
        ],
        "pairs of class names that nearly agree": [
            f"'{a}' and '{b}'" for a, b in _alike_names(split.classes)
        ],
        "images that are there under several names": _repeated_images(split),
    }
    return {kind: names for kind, names in found.items() if names}


def _has_twins(boxes: np.ndarray) -> bool:
    boxes = boxes[:_MOST_PAIRED]
    return len(boxes) > 1 and int((box_iou(boxes, boxes) > SAME_OBJECT).sum()) > len(boxes)


def _alike_names(classes: Iterable[str]) -> list[tuple[str, str]]:
    """Names that differ in punctuation, a plural or a slip. Those that are numbered do not."""
    bare = {x: re.sub(r"[\s_.-]+|s$", "", class_key(x)) for x in itertools.islice(classes, 300)}
    return [
        (a, b)
        for a, b in itertools.combinations(bare, 2)
        if re.findall(r"\d+", a) == re.findall(r"\d+", b)
        and difflib.SequenceMatcher(None, bare[a], bare[b]).ratio() >= SAME_NAME
    ]


def _repeated_images(split: Split) -> list[str]:
    names = defaultdict(list)
    for record in split.records:
        names[record.digest].append(record.id)
    return [" = ".join(same) for digest, same in names.items() if digest and len(same) > 1]
