"""Non-maximum suppression (Sec. 4.2): with a stated IoU threshold, or with learned ones."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from pydantic import PositiveInt

from mkframe.api import (
    Census,
    Detections,
    KeepsBest,
    Overlap,
    Rescorer,
    ScoredBoxes,
    State,
    Tables,
    TrainingSet,
    View,
)
from mkframe.evaluation import Matches, ap50_95, average_precision, by_class, f1_scores, pr_curve
from mkframe.ops import box_iou, map_boxes
from mkframe_builtins.rescorers.out_of_fold import OutOfFold, judged

WITHIN = (0.3, 0.4, 0.2, 0.5, 0.1, 0.6)
ACROSS = (0.6, 0.7, 0.5, 0.8, 0.9, 1.0)
VOTES = (1.0, 0.7, 0.5, 0.3)
"""The IoU thresholds that are tried. A later one must do better than an earlier one."""
OWN_CHOICE = 100
"""A class with this many objects gets a threshold of its own."""
_VOTED_AT_ONCE = 128


class Suppression(KeepsBest, Rescorer):
    """Keeps each class's best boxes that do not overlap a better one."""

    name = "nms"

    channels: tuple[str, ...] = ()
    overlap: Overlap = 0.2
    """A box whose IoU with a better one is over this is dropped."""
    keep: PositiveInt | None = 10

    def suited(self, census: Census) -> dict[str, Any]:
        return _limits(census)

    def rescore(self, view: View, detections: Detections, state: State) -> Detections:
        return map_boxes(lambda x: self.select(x.suppressed(self.overlap, self.keep)), detections)


class TunedSuppression(KeepsBest, Rescorer):
    """NMS within and across classes, at the IoU thresholds that do best out of fold.

    They are judged by AP50, AP50-95 and F1 together. Where that helps too, a box that is kept
    moves to the mean of those around it.
    """

    name = "tuned-nms"
    learns_from_detections = True
    memorises = False
    suits_any_stage = True

    channels: tuple[str, ...] = ()
    keep: PositiveInt | None = 100

    def suited(self, census: Census) -> dict[str, Any]:
        return _limits(census)

    def fit(self, training: TrainingSet) -> State:
        out_of_fold = OutOfFold.of(training.map_detections(judged))

        def merits(images: Sequence[Detections]) -> dict[str, tuple[float, int]]:
            matches = OutOfFold(images, out_of_fold.objects).matches()
            strict = ap50_95(by_class(images, training.classes), out_of_fold.objects)
            return {x: (_merit(own) + strict.get(x, 0), own.objects) for x, own in matches.items()}

        def within(limits: Mapping[str, float], vote: float = 1.0) -> list[Detections]:
            return [self._within(image, limits, vote) for image in out_of_fold.detections]

        tried = {x: merits(within(dict.fromkeys(training.classes, x))) for x in WITHIN}
        common = _best({x: _mean(by_class) for x, by_class in tried.items()})
        chosen = {
            label: _best({x: tried[x][label][0] for x in WITHIN}) if count >= OWN_CHOICE else common
            for label, (_, count) in tried[common].items()
        }
        vote = _best({x: _mean(merits(within(chosen, x))) for x in VOTES})
        kept = within(chosen, vote)
        across = {x: _mean(merits([_across(image, x) for image in kept])) for x in ACROSS}
        return {"within": chosen, "vote": vote, "across": _best(across)}

    def rescore(self, view: View, detections: Detections, state: State) -> Detections:
        return _across(self._within(detections, state["within"], state["vote"]), state["across"])

    def tables(self, state: State) -> Tables:
        return {"NMS IoU thresholds": state["within"] | {"(across classes)": state["across"]}}

    def _within(self, detections: Detections, ious: Mapping[str, float], vote: float) -> Detections:
        kept = {x: self.select(own.suppressed(ious[x], self.keep)) for x, own in detections.items()}
        if vote >= 1:
            return kept
        return {label: _voted(found, detections[label], vote) for label, found in kept.items()}


def _limits(census: Census) -> dict[str, Any]:
    return {"keep": None, "min_keep": 20 + 3 * census.objects_of_class}


def _voted(kept: ScoredBoxes, voters: ScoredBoxes, iou: float) -> ScoredBoxes:
    """Each box moves to the mean of those with a higher IoU, weighted by their scores."""
    if len(kept) > _VOTED_AT_ONCE:  # each half of the image has its own voters
        axis = np.ptp(kept.boxes[:, :2], axis=0).argmax()
        boxes = kept.boxes.copy()
        for half in np.array_split(np.argsort(kept.boxes[:, axis]), 2):
            near, far = kept.boxes[half, axis].min(), kept.boxes[half, axis + 2].max()
            reached = (voters.boxes[:, axis] < far) & (voters.boxes[:, axis + 2] > near)
            boxes[half] = _voted(kept[half], voters[reached], iou).boxes
        return ScoredBoxes(boxes, kept.scores)
    gaps = np.minimum(voters.scores - kept.scores[:, None], 0)
    weights = np.exp(gaps) * (box_iou(kept.boxes, voters.boxes) > iou)
    totals = weights.sum(axis=1, keepdims=True)
    means = weights @ voters.boxes / np.maximum(totals, 1e-9)
    return ScoredBoxes(np.where(totals > 0, means, kept.boxes), kept.scores)


def _across(detections: Detections, iou: float) -> Detections:
    if iou >= 1 or len(detections) == 1:
        return detections
    parts = detections.values()
    every = ScoredBoxes(
        *(np.concatenate([getattr(x, f) for x in parts]) for f in ("boxes", "scores"))
    )
    kept = np.zeros(len(every), bool)
    kept[every.survivors(iou)] = True
    masks = np.split(kept, np.cumsum([len(found) for found in parts])[:-1])
    return {label: x[mask] for (label, x), mask in zip(detections.items(), masks, strict=True)}


def _merit(matches: Matches) -> float:
    """AP alone favours second guesses, which spoil a count."""
    return average_precision(*pr_curve(matches), "area") + float(f1_scores(matches).max())


def _mean(merits: Mapping[str, tuple[float, int]]) -> float:
    """Rare classes say less, since their merit is mostly chance."""
    values, objects = np.transpose(list(merits.values()))
    return float(np.average(values, weights=np.minimum(objects, OWN_CHOICE) + 1e-9))


def _best(merits: Mapping[float, float]) -> float:
    return next(x for x, merit in merits.items() if merit >= max(merits.values()) - 0.002)
