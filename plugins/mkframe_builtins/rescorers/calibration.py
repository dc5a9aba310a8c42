"""Platt's scaling: a score becomes the chance that the detection is a hit."""

import math

import numpy as np

from mkframe.api import Detections, Floats, Rescorer, ScoredBoxes, State, Tables, TrainingSet, View
from mkframe.evaluation import Matches, f1_scores
from mkframe.learning import sigmoid
from mkframe_builtins.rescorers.logistic import fit_logistic
from mkframe_builtins.rescorers.out_of_fold import OutOfFold, judged

THRESHOLDS = np.arange(5, 96) / 100
PASSED = (0.6, 1.5)
"""The fewest and the most out-of-fold detections that a threshold passes, for each object."""
_LEAST_SLOPE = 0.05


class Calibration(Rescorer):
    """Turns scores into probabilities, and chooses each class's threshold for the best F1."""

    name = "calibration"
    learns_from_detections = True

    channels: tuple[str, ...] = ()

    def fit(self, training: TrainingSet) -> State:
        matches = OutOfFold.of(training.map_detections(judged)).matches()
        scores = np.concatenate([own.found.scores for own in matches.values()])
        hit = np.concatenate([own.hit for own in matches.values()])
        middle, spread = (scores.mean(), scores.std() or 1.0) if len(scores) else (0.0, 1.0)

        def line(scores: Floats) -> Floats:
            return np.column_stack([(scores - middle) / spread, np.ones(len(scores))])

        # All classes together give the guess for each, which a rare class then stays close to.
        guess = fit_logistic(line(scores), hit, np.array([2.0, 0.0]), np.full(2, 0.1))
        state = {}
        for label, own in matches.items():
            slope, bias = fit_logistic(line(own.found.scores), own.hit, guess, np.ones(2))
            slope = max(slope, _LEAST_SLOPE) / spread  # the order of the scores stays
            bias -= slope * middle
            threshold = _threshold(own, sigmoid(slope * own.found.scores + bias))
            state[label] = {"slope": slope, "bias": bias, "threshold": threshold}
        return state

    def rescore(self, view: View, detections: Detections, state: State) -> Detections:
        return {
            label: ScoredBoxes(
                x.boxes, sigmoid(state[label]["slope"] * x.scores + state[label]["bias"])
            )
            for label, x in detections.items()
        }

    def thresholds(self, state: State) -> dict[str, float]:
        return {label: own["threshold"] for label, own in state.items()}

    def tables(self, state: State) -> Tables:
        return {"Thresholds": self.thresholds(state)}


def _threshold(matches: Matches, chances: Floats) -> float:
    """The threshold of the best F1, among those that pass about as many boxes as there are objects.

    F1 lies on a plateau with bumps, so it is smoothed, and ties go to the middle. With few objects
    its peak is mostly chance, and may pass no box or hundreds, but their number is known.
    """
    scores = f1_scores(matches)[np.searchsorted(-chances, -THRESHOLDS, "right")]
    weights = np.exp(-0.5 * ((THRESHOLDS - THRESHOLDS[:, None]) / 0.05) ** 2)
    smooth = weights @ scores / weights.sum(axis=1)
    threshold = THRESHOLDS[np.argmax(smooth - 0.01 * np.abs(THRESHOLDS - 0.5))]
    fewest, most = (math.ceil(share * matches.objects) for share in PASSED)
    if 0 < fewest < len(chances):
        threshold = min(threshold, chances[fewest - 1 : fewest + 1].mean())
    if 0 < most < len(chances):
        threshold = max(threshold, chances[most - 1 : most + 1].mean())
    return float(threshold)
