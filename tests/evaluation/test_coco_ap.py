import numpy as np
import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from mkframe.data.annotations import Object, Record
from mkframe.evaluation import Found, ap50_95, matching
from mkframe.evaluation.precision_recall import METRICS, score


def as_coco(images, boxes, key, values):
    coco = COCO()
    coco.dataset = {
        "images": [{"id": image} for image in range(4)],
        "categories": [{"id": 1}],
        "annotations": [
            {"id": n + 1, "image_id": int(images[n]), "category_id": 1, key: values[n], "area": 1}
            | {"bbox": [x1, y1, x2 - x1, y2 - y1]}
            for n, (x1, y1, x2, y2) in enumerate(boxes.tolist())
        ],
    }
    coco.createIndex()
    return coco


@pytest.mark.parametrize("seed", range(20))
def test_ap50_95_equals_pycocotools_on_crowded_boxes_with_ties(seed, monkeypatch):
    monkeypatch.setattr(matching, "_PAIRS_AT_ONCE", 200)
    rng = np.random.default_rng(seed)

    def boxes(count):
        corners = rng.integers(0, 3 + seed, (count, 2))
        return np.hstack([corners, corners + rng.integers(8, 13, (count, 2))]).astype(float)

    images, truth, crowd = np.sort(rng.integers(3, size=40)), boxes(40), rng.random(40) < 0.1
    found = Found(rng.integers(4, size=150), rng.integers(30, size=150) / 30, boxes(150))
    oracle = COCOeval(
        as_coco(images, truth, "iscrowd", crowd),
        as_coco(found.images, found.boxes, "score", found.scores),
        "bbox",
    )
    oracle.evaluate()
    oracle.accumulate()
    objects = [
        [Object("a", tuple(truth[n]), crowd[n]) for n in np.flatnonzero(images == image)]
        for image in range(4)
    ]
    expected = oracle.eval["precision"][..., 0, -1].mean()
    assert ap50_95({"a": found}, objects) == {"a": pytest.approx(expected, abs=1e-12)}


@pytest.mark.parametrize("metric", METRICS)
def test_perfect_boxes_score_1_however_many_an_image_holds(metric):
    boxes = [(x, y, x + 9, y + 9) for x in range(0, 200, 10) for y in range(0, 200, 10)]
    record = Record("a", None, tuple(Object("tree", box) for box in boxes))
    scores = score({"tree": Found.from_rows([(0, 1, *box) for box in boxes])}, [record], metric)
    assert (scores.map, scores.plain()["map50_95"]) == pytest.approx((1, 1))
