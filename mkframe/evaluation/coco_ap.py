"""COCO's AP, by pycocotools. A `difficult` object stands there as a crowd."""

import contextlib
import io
from collections.abc import Mapping
from typing import Any

from mkframe.data.results.found import Found
from mkframe.evaluation.matching import Truth
from mkframe.ops.arrays import Floats, Ints


def coco_aps(classes: Mapping[str, tuple[Found, Truth]]) -> dict[str, float]:
    """Each class's AP, for objects of any size and up to 100 detections in an image."""
    with contextlib.redirect_stdout(io.StringIO()):  # pycocotools reports as it goes
        return {label: _ap(*pair) for label, pair in classes.items()}


def _ap(found: Found, truth: Truth) -> float:
    from pycocotools.cocoeval import COCOeval

    evaluation = COCOeval(
        _as_coco(truth.images, truth.boxes, "iscrowd", truth.difficult),
        _as_coco(found.images, found.boxes, "score", found.scores),
        "bbox",
    )
    settings = evaluation.params
    settings.imgIds = sorted({*truth.images.tolist(), *found.images.tolist()})
    settings.areaRng, settings.maxDets = settings.areaRng[:1], [100]
    evaluation.evaluate()
    evaluation.accumulate()
    return float(evaluation.eval["precision"].mean())


def _as_coco(images: Ints, boxes: Floats, key: str, values: Any) -> Any:
    from pycocotools.coco import COCO

    rows = zip(images.tolist(), boxes.tolist(), values.tolist(), strict=True)
    coco = COCO()
    coco.dataset = {
        "categories": [{"id": 1}],
        "annotations": [
            {"id": number, "image_id": image, "category_id": 1, key: value}
            | {"bbox": [x1, y1, x2 - x1, y2 - y1], "area": (x2 - x1) * (y2 - y1)}
            for number, (image, (x1, y1, x2, y2), value) in enumerate(rows, 1)
        ],
    }
    coco.createIndex()
    return coco
