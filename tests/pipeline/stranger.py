"""A plugin with a component of each kind that the built-ins have no example of."""

import cv2
import numpy as np

from mkframe.api import (
    Channel,
    DenseMap,
    Head,
    Kernel,
    Proposer,
    Rescorer,
    ScoredBoxes,
    boxes_of,
    hookimpl,
)
from mkframe.ops import box_iou


class Colours(Channel):
    """A dense map with negative values."""

    name = "colours"
    signed = True

    fault: str = ""

    def extract(self, image, state):
        small = cv2.resize(image, None, fx=1 / 6, fy=1 / 6, interpolation=cv2.INTER_AREA) / 255
        if self.fault == "raise":
            raise RuntimeError("on purpose")
        return DenseMap((small - 0.5) * (np.nan if self.fault else 1), 6)


class Squares(Proposer):
    """The same boxes for every class."""

    name = "squares"

    def propose(self, view, classes, keep, state):
        x, y, side = np.meshgrid(np.arange(0, 200, 12), np.arange(0, 140, 12), [48, 70])
        boxes = np.stack([x, y, x + side, y + side], axis=-1).reshape(-1, 4)
        return dict.fromkeys(classes, ScoredBoxes(boxes, np.zeros(len(boxes))))


class Product(Kernel):
    """Only g."""

    name = "product"
    accepts_negative = True

    def g(self, x, y):
        return x * y


class Threshold(Rescorer):
    """Learns the mean score of held-out hits, and takes it off every score."""

    name = "threshold"
    learns_from_detections = True

    def hits(self, view, detections):
        scores = [
            found.scores[
                box_iou(found.boxes, boxes_of(view.objects, label)).max(1, initial=0) >= 0.5
            ]
            for label, found in detections.items()
        ]
        return {"image": view.name, "scores": np.concatenate(scores)}

    def fit(self, training):
        images = list(training.map_detections(self.hits))
        return {
            "mean": np.concatenate([image["scores"] for image in images]).mean(),
            "held out": [image["image"] for image in images],
            "learned from": list(training.map_images(lambda view: view.name)),
        }

    def rescore(self, view, detections, state):
        assert not view.objects
        return {x: ScoredBoxes(d.boxes, d.scores - state["mean"]) for x, d in detections.items()}


class Counter(Head):
    """Notes what one long task can see, and scores 1 in those images and 2 in others."""

    name = "counter"
    trains_folds_at_once = True

    def fit(self, training):
        (seen,) = training.map_with_images(lambda views, _: [x.name for x in views], [None])
        named = training.map_candidates(lambda view, _: view.name, flipped=False)
        return {"in one task": seen, "with candidates": list(named)}

    def predict(self, view, candidates, state):
        unseen = view.name not in state["in one task"]
        return candidates.boxes, np.full((len(candidates), len(state["classes"])), 1.0 + unseen)


@hookimpl
def mkframe_classifiers():
    return [Counter]


@hookimpl
def mkframe_channels():
    return [Colours]


@hookimpl
def mkframe_proposers():
    return [Squares]


@hookimpl
def mkframe_kernels():
    return [Product]


@hookimpl
def mkframe_rescorers():
    return [Threshold]
