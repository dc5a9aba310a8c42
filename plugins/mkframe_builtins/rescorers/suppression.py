"""Non-maximum suppression (Sec. 4.2): with a stated overlap, or with learned ones."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from pydantic import PositiveInt

from mkframe.api import (
    Census,
    Detections,
    Overlap,
    Rescorer,
    ScoredBoxes,
    State,
    Tables,
    TrainingSet,
    View,
)
from mkframe.evaluation import Matches, average_precision, f1_scores, pr_curve
from mkframe.ops import box_iou
from mkframe_builtins.rescorers.held_out import HeldOut, noted

WITHIN = (0.3, 0.4, 0.2, 0.5, 0.1, 0.6)
ACROSS = (0.6, 0.7, 0.5, 0.8, 0.9, 1.0)
VOTES = (1.0, 0.7, 0.5, 0.3)
"""The overlaps that are tried. A later one must do better than an earlier one."""
OWN_CHOICE = 100
"""A class with this many objects gets an overlap of its own."""


class Suppression(Rescorer):
    """Keeps each class's best boxes that do not overlap a better one."""

    name = "nms"

    channels: tuple[str, ...] = ()
    overlap: Overlap = 0.2
    """A box that overlaps a better one by more than this is dropped."""
    keep: PositiveInt = 10
    """The most detections of one class in an image."""

    def suited(self, census: Census) -> dict[str, Any]:
        return {"keep": _room_for(census)}

    def rescore(self, view: View, detections: Detections, state: State) -> Detections:
        return _within(detections, dict.fromkeys(detections, self.overlap), self.keep)


class TunedSuppression(Rescorer):
    """Suppression within and across classes, at the overlaps that do best on held-out images.

    Where that helps too, a box that is kept moves to the mean of those around it.
    """

    name = "tuned-nms"
    learns_from_detections = True
    memorises = False

    channels: tuple[str, ...] = ()
    keep: PositiveInt = 100
    """The most detections of one class in an image."""

    def suited(self, census: Census) -> dict[str, Any]:
        return {"keep": _room_for(census)}

    def fit(self, training: TrainingSet) -> State:
        held_out = HeldOut.of(training.map_detections(noted))

        def merits(images: Sequence[Detections]) -> dict[str, tuple[float, int]]:
            matches = HeldOut(images, held_out.objects).matches()
            return {label: (_merit(own), own.objects) for label, own in matches.items()}

        def within(limits: Mapping[str, float], vote: float = 1.0) -> list[Detections]:
            return [_within(image, limits, self.keep, vote) for image in held_out.detections]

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
        return _across(
            _within(detections, state["within"], self.keep, state["vote"]), state["across"]
        )

    def tables(self, state: State) -> Tables:
        return {"Suppression overlaps": state["within"] | {"(across classes)": state["across"]}}


def _room_for(census: Census) -> int:
    return 20 + 3 * census.objects_of_class


def _within(
    detections: Detections, limits: Mapping[str, float], keep: int, vote: float = 1.0
) -> Detections:
    kept = {label: found.suppressed(limits[label], keep) for label, found in detections.items()}
    if vote >= 1:
        return kept
    return {label: _voted(found, detections[label], vote) for label, found in kept.items()}


def _voted(kept: ScoredBoxes, voters: ScoredBoxes, overlap: float) -> ScoredBoxes:
    """Each box moves to the mean of those that overlap it so much, weighted by their scores."""
    gaps = np.minimum(voters.scores - kept.scores[:, None], 0)
    weights = np.exp(gaps) * (box_iou(kept.boxes, voters.boxes) > overlap)
    totals = weights.sum(axis=1, keepdims=True)
    means = weights @ voters.boxes / np.maximum(totals, 1e-9)
    return ScoredBoxes(np.where(totals > 0, means, kept.boxes), kept.scores)


def _across(detections: Detections, overlap: float) -> Detections:
    if overlap >= 1 or len(detections) == 1:
        return detections
    parts = detections.values()
    every = ScoredBoxes(
        *(np.concatenate([getattr(x, f) for x in parts]) for f in ("boxes", "scores"))
    )
    kept = np.zeros(len(every), bool)
    kept[every.survivors(overlap, len(every))] = True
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
