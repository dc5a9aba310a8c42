"""Platt's scaling: a score becomes the chance that the detection is a hit."""

import numpy as np

from mkframe.api import Detections, Floats, Rescorer, ScoredBoxes, State, Tables, TrainingSet, View
from mkframe.evaluation import Matches, f1_scores
from mkframe_builtins.rescorers.held_out import HeldOut, noted
from mkframe_builtins.rescorers.logistic import fit_logistic, sigmoid

THRESHOLDS = np.arange(5, 96) / 100
_LEAST_SLOPE = 0.05


class Calibration(Rescorer):
    """Turns scores into probabilities, and chooses each class's threshold for the best F-score."""

    name = "calibration"
    learns_from_detections = True

    channels: tuple[str, ...] = ()

    def fit(self, training: TrainingSet) -> State:
        matches = HeldOut.of(training.map_detections(noted)).matches()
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
    """The best F-score lies on a plateau with bumps, so it is smoothed. Ties go to the middle."""
    scores = f1_scores(matches)[np.searchsorted(-chances, -THRESHOLDS, "right")]
    weights = np.exp(-0.5 * ((THRESHOLDS - THRESHOLDS[:, None]) / 0.05) ** 2)
    smooth = weights @ scores / weights.sum(axis=1)
    return float(THRESHOLDS[np.argmax(smooth - 0.01 * np.abs(THRESHOLDS - 0.5))])
