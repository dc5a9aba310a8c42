"""Which mistakes a detector makes, and what each kind costs, after TIDE (Bolya et al., 2020).

TIDE's sixth kind, a badly placed box of the wrong class, counts as background here.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from statistics import fmean
from typing import Any

import numpy as np

from mkframe.data.results.found import Found
from mkframe.evaluation.matching import MATCH_IOU, Matches, Truth, close_pairs
from mkframe.evaluation.operating_point import f1_scores
from mkframe.evaluation.precision_recall import Scores, average_precision
from mkframe.ops.arrays import Ints, Mask

BACKGROUND_IOU = 0.1
HIT = "hit"
KINDS = {
    "localisation": "the right class, at an IoU between 0.1 and 0.5",
    "class": "on an object of another class",
    "background": "on no labelled object",
    "duplicate": "on an object that a better detection has hit",
    "miss": "an object with no detection on or near it",
}


@dataclass(frozen=True)
class ErrorAnalysis:
    """The n detections of all classes, from the best down, and the m objects that count."""

    scores: Scores
    found: Found
    labels: Ints
    """(n,) places in `classes`."""
    kinds: np.ndarray
    """(n,) `HIT`, or one of `KINDS`."""
    targets: Ints
    """(n,) the object that a detection is on or near; m for the background."""
    passed: Mask
    """(n,) whether a detection reaches its class's threshold."""
    truth: Truth
    truth_labels: Ints

    @property
    def classes(self) -> list[str]:
        return list(self.scores.matches)

    def shown(self, kind: str) -> Mask:
        """The detections of one kind that reach their threshold."""
        return self.passed & (self.kinds == kind)

    def without(self, detections: Mask) -> Mask:
        """(m,) the objects that are the target of none of these detections."""
        return ~np.isin(np.arange(len(self.truth_labels)), self.targets[detections])

    def count(self, kind: str) -> int:
        """At the thresholds."""
        return int((self.without(self.passed) if kind == "miss" else self.shown(kind)).sum())

    def confusion(self) -> Ints:
        """Counts at the thresholds, by true class and then detected class; the last is background.

        Each object and each detection stands in it once.
        """
        none = len(self.classes)
        paired = self.shown(HIT) | self._rescuers("class", self.passed)
        true = np.where(paired, np.append(self.truth_labels, none)[self.targets], none)
        matrix = np.zeros((none + 1, none + 1), np.intp)
        np.add.at(matrix, (true[self.passed], self.labels[self.passed]), 1)
        np.add.at(matrix[:, none], self.truth_labels[self.without(paired)], 1)
        return matrix

    def gain(self, kind: str) -> float:
        """How far the mean AP50 would rise without one kind of error. No threshold applies.

        The best misplaced or misnamed box on an object without a hit becomes its hit, other
        false positives of the kind are dropped, and missed objects no longer count.
        """
        every = np.ones_like(self.passed)
        rescuers = self._rescuers(kind, every)
        hit, kept = rescuers | (self.kinds == HIT), rescuers | (self.kinds != kind)
        labels = np.where(rescuers, np.append(self.truth_labels, 0)[self.targets], self.labels)
        counted = self.truth_labels[~self.without(every)] if kind == "miss" else self.truth_labels
        metric = "area" if self.scores.metric == "coco" else self.scores.metric
        gains = []
        for number, label in enumerate(self.classes):
            if label in self.scores.ap50:
                ranks = np.flatnonzero(hit[kept & (labels == number)]) + 1
                hits, objects = np.arange(1, len(ranks) + 1), np.count_nonzero(counted == number)
                ap = average_precision(hits / objects, hits / ranks, metric) if objects else 1.0
                gains.append(ap - self.scores.ap50[label])
        return fmean(gains) if gains else 0.0

    def plain(self) -> dict[str, Any]:
        return {x: {"count": self.count(x), "ap50_gain": self.gain(x)} for x in KINDS}

    def _rescuers(self, kind: str, among: Mask) -> Mask:
        """For each object that has no hit, the best detection of one kind on it."""
        unfound = np.append(self.without(among & (self.kinds == HIT)), False)
        rows = np.flatnonzero(among & (self.kinds == kind) & unfound[self.targets])
        best = rows[np.unique(self.targets[rows], return_index=True)[1]]
        return np.isin(np.arange(len(among)), best)


def analyse_errors(scores: Scores, thresholds: Mapping[str, float]) -> ErrorAnalysis:
    """Sort every detection into a kind. A class without a threshold takes that of its best F1."""
    matches = list(scores.matches.values())
    truth, truth_labels = _joined([m.truth[~m.truth.difficult] for m in matches])
    by_image = np.argsort(truth.images, kind="stable")
    truth, truth_labels = truth[by_image], truth_labels[by_image]
    found, labels = _joined([m.found for m in matches])
    hit = np.concatenate([m.hit for m in matches])

    targets, kinds = np.full(len(hit), len(truth_labels)), np.full(len(hit), "background", "U12")
    rows, objects, ious = close_pairs(found, truth, BACKGROUND_IOU)
    same, close = labels[rows] == truth_labels[objects], ious >= MATCH_IOU
    precedence = np.select([same & close, close, same], [0, 1, 2], 3)
    order = np.lexsort((objects, -ious, precedence, rows))
    order = order[precedence[order] < 3]
    best = order[np.unique(rows[order], return_index=True)[1]]
    targets[rows[best]] = objects[best]
    kinds[rows[best]] = np.array(["duplicate", "class", "localisation"])[precedence[best]]
    kinds[hit] = HIT

    least = [thresholds.get(x, _best_f1_threshold(m)) for x, m in scores.matches.items()]
    passed = found.scores >= np.array(least)[labels]
    order = np.argsort(-found.scores, kind="stable")
    columns = labels[order], kinds[order], targets[order], passed[order]
    return ErrorAnalysis(scores, found[order], *columns, truth, truth_labels)


def _joined[Rows: (Found, Truth)](parts: list[Rows]) -> tuple[Rows, Ints]:
    """The rows of all classes, and each row's class."""
    columns = zip(*(vars(part).values() for part in parts), strict=True)
    labels = np.repeat(np.arange(len(parts)), [len(part.images) for part in parts])
    return type(parts[0])(*map(np.concatenate, columns)), labels


def _best_f1_threshold(matches: Matches) -> float:
    return float(np.append(np.inf, matches.found.scores)[f1_scores(matches).argmax()])
