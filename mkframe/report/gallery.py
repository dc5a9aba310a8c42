"""A class's best hits, worst false positives and misses, as small pictures."""

import base64
import io
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw

from mkframe.data.annotations import Record, boxes_of
from mkframe.data.images import Scaling, read_image
from mkframe.evaluation.matching import Matches, nearest_objects
from mkframe.ops.arrays import Floats
from mkframe.ops.boxes import areas, rescaled

PICTURES = 6
SIDE = 180
APART = 0.2
OBJECT_COLOUR, DETECTION_COLOUR = "#00e5ff", "#ffd400"


class Example(NamedTuple):
    record: Record
    label: str
    box: Floats
    score: float | None
    """None for an object that was missed."""


def examples(label: str, matches: Matches, records: Sequence[Record]) -> dict[str, list[Example]]:
    found, truth = matches.found, matches.truth

    def detections(rows: np.ndarray) -> list[Example]:
        return [
            Example(records[found.images[i]], label, found.boxes[i], found.scores[i])
            for i in np.flatnonzero(rows)[:PICTURES]
        ]

    # As sure as a typical hit, and away from every object of the class.
    confident = found.scores >= np.median(
        found.scores[matches.hit] if matches.hit.any() else np.inf
    )
    unlabelled = confident & (nearest_objects(found, truth)[1] < APART)
    missed = np.flatnonzero(matches.missed)
    largest = missed[np.argsort(-areas(truth.boxes[missed]), kind="stable")[:PICTURES]]
    return {
        "Best hits": detections(matches.hit),
        "Possibly unlabelled": detections(unlabelled),
        "Worst false positives": detections(~matches.hit & ~unlabelled),
        "Largest misses": [
            Example(records[truth.images[i]], label, truth.boxes[i], None) for i in largest
        ],
    }


def thumbnail(example: Example) -> dict[str, str]:
    """The box with its surroundings and the class's objects; and a caption."""
    record = example.record
    assert record.path is not None
    pixels, size = read_image(record.path, Scaling(1000))
    image = Image.fromarray(pixels)
    objects = boxes_of(record.objects or (), example.label)
    *objects, box = rescaled(np.vstack([objects, example.box]), size, image.size)  # type: ignore[assignment]
    reach = max(0.65 * (box[2:] - box[:2]).max(), 20)
    corner = (box[:2] + box[2:]) / 2 - reach
    extent = (*corner, *(corner + 2 * reach))
    crop = image.crop(extent).resize((SIDE, SIDE), Image.Resampling.BICUBIC)
    outlines = [(item, OBJECT_COLOUR) for item in objects]
    if example.score is not None:
        outlines.append((box, DETECTION_COLOUR))
    for outline, colour in outlines:
        corners = np.sort((outline.reshape(2, 2) - corner) * SIDE / (2 * reach), axis=0)
        ImageDraw.Draw(crop).rectangle(corners.ravel().tolist(), outline=colour, width=2)
    content = io.BytesIO()
    crop.save(content, "JPEG", quality=80)
    return {
        "address": "data:image/jpeg;base64," + base64.b64encode(content.getvalue()).decode(),
        "caption": record.id if example.score is None else f"{record.id}: {example.score:.2f}",
    }
