"""Which class a number stands for. Tools differ in whether they count from 0 or from 1.

Ultralytics counts from 0 in its text files, and from 1 in `predictions.json`, where its older
versions count from 0. A file seldom says which, but its boxes do.
"""

import logging
from collections.abc import Mapping

import numpy as np

from mkframe.data.annotations import Split, boxes_of
from mkframe.data.results.found import Found
from mkframe.data.results.listing import Listing
from mkframe.errors import MkframeError, did_you_mean
from mkframe.ops.boxes import box_iou

log = logging.getLogger(__name__)

_MOST_TRIED = 2000
_FEWEST_TO_DOUBT = 10


def class_names(
    listing: Listing, found: Found, split: Split, ids: Mapping[str, int | str]
) -> dict[str, str]:
    """The class of each id in the listing. `ids` has the data's own, by class."""
    names = {str(number): label for label, number in ids.items()}
    used = dict.fromkeys(listing.labels)
    lowest = min((int(x) for x in names if x.isdecimal()), default=None)
    if listing.form == "yolo":
        shifts = [-1] if lowest == 1 else [0, -1]  # the id 0 may be a parent category's
    else:
        shifts = [0, 1] if lowest == 0 else [0, -1] if lowest == 1 and "0" in used else [0]
    ways = [
        {str(int(x) + shift) if x.isdecimal() else x: name for x, name in names.items()}
        for shift in shifts
    ]
    pairs = _on_objects(listing, found, split)
    agreed = [sum(way.get(number) == label for number, label in pairs) for way in ways]
    fits = [used.keys() <= way.keys() for way in ways]
    other = len(ways) > 1 and fits[1] and agreed[1] > agreed[0]
    if other:
        more = "higher" if shifts[1] > 0 else "lower"
        log.info("The detections' class ids are one %s than the data's, and are read so.", more)
    elif not fits[0]:
        number = next(x for x in used if x not in ways[0])
        raise MkframeError(
            f"{listing.place(listing.labels.index(number))}: the data has no category id "
            f"'{number}'. {did_you_mean(number, ways[0])}"
        )
    if len(pairs) >= _FEWEST_TO_DOUBT and agreed[other] < len(pairs) / 4:
        log.warning(
            "Only %d of %d detections that lie on an object have its class. If the detector "
            "numbers its classes in another order, give their names: as `category_name` in COCO "
            "results, or in a classes.txt among YOLO's files.",
            agreed[other], len(pairs),
        )  # fmt: skip
    return {number: ways[other][number] for number in used}


def _on_objects(listing: Listing, found: Found, split: Split) -> list[tuple[str, str]]:
    """The id of each of the best detections that lies on an object, and that object's class."""
    objects = [record.objects or () for record in split.records]
    best = np.argsort(-found.scores, kind="stable")[: min(sum(map(len, objects)), _MOST_TRIED)]
    boxes = {image: boxes_of(objects[image]) for image in set(found.images[best].tolist())}
    pairs = []
    for row, image in zip(best.tolist(), found.images[best].tolist(), strict=True):
        ious = box_iou(found.boxes[row, None], boxes[image])[0]
        if ious.max(initial=0) >= 0.5:
            pairs.append((listing.labels[row], objects[image][ious.argmax()].label))
    return pairs
