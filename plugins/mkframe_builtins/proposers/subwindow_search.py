"""Efficient subwindow search (Lampert and Blaschko, Sec. 4.1).

A linear SVM on word counts gives each word a weight, and a box the sum of its words' weights.
So the best of all boxes is the rectangle with the largest sum in a map of those weights.
The counts are not normalised, so that the SVM learns the very score that the search maximises.
"""

import functools
from collections.abc import Mapping, Sequence

import numpy as np
from pydantic import Field, PositiveFloat, PositiveInt

from mkframe.api import (
    Block,
    Channel,
    Detections,
    Floats,
    Overlap,
    Packed,
    Proposer,
    ScoredBoxes,
    State,
    TrainingSet,
    View,
    boxes_of,
)
from mkframe.learning import SvmProblem, examples, may_be_negative, random_boxes
from mkframe.ops import as_float32, point_cells
from mkframe.runtime import seeded_rng
from mkframe_builtins.proposers.best_rectangle import best_rectangles

MOST_POSITIVES = 800
MOST_IN_AN_IMAGE = 100
"""More random boxes would repeat each other."""


class SubwindowSearch(Proposer):
    """Branch and bound finds the best of all rectangles under a linear SVM, and the next best."""

    name = "subwindow-search"

    channels: tuple[str, ...] | None = Field(default=None, min_length=1)
    """The channels of words that it may use, if not the recipe's. It takes the first."""
    keep: int = Field(default=1, ge=1, le=10_000)
    cost: PositiveFloat = 0.5
    """The SVM's C, for histograms whose median length is 1."""
    negatives: PositiveInt = 5000
    """The most random boxes for each class."""
    negative_overlap: Overlap = 0.3
    """Their IoU with each object of the class is under this."""

    def check(self, channels: Mapping[str, Channel]) -> None:
        if next(iter(channels.values())).signed:
            raise ValueError("Its first channel must give words.")

    def fit(self, training: TrainingSet) -> State:
        classes = training.classes
        per_image = min(-(-self.negatives // len(training.sizes)), MOST_IN_AN_IMAGE)
        images = list(
            training.map_images(functools.partial(self._regions, classes, training.seed, per_image))
        )
        owners = np.concatenate([image["owners"] for image in images])
        allowed = np.concatenate([image["allowed"] for image in images])
        rows = [
            [
                np.flatnonzero(owners == number)[:MOST_POSITIVES],
                np.flatnonzero(allowed[:, number])[: self.negatives],
            ]
            for number in range(len(classes))
        ]
        common = {"regions": Packed.join([image["regions"] for image in images])}
        return dict(zip(classes, training.map(self._solve, rows, common), strict=True))

    def propose(self, view: View, classes: Sequence[str], keep: int, state: State) -> Detections:
        words = view.words(self._block.channel)
        grid, cells = point_cells(words, view.size[::-1])
        found = {}
        for label in classes:
            amounts = state[label]["weights"][words.words]
            amounts = amounts if words.weights is None else amounts * words.weights
            scores = np.bincount(cells, amounts, len(grid)).reshape(grid.rows, grid.columns)
            best: Floats = np.array(best_rectangles(scores, min(keep, self.keep)), np.float64)
            boxes = np.minimum(best[:, :4] * grid.stride, np.tile(view.size, 2))
            found[label] = ScoredBoxes(boxes, best[:, 4])
        return found

    @property
    def _block(self) -> Block:
        return Block((self.channels or ())[0], 1)

    def _regions(self, classes: Sequence[str], seed: int, count: int, view: View) -> State:
        """The objects and some random boxes; whose each is; and whose negative each may be."""
        view.words(self._block.channel)  # so that a dense map is refused now
        objects = examples(view.objects, classes)
        rng = seeded_rng(seed, view.size, boxes_of(view.objects).tolist())
        boxes = np.vstack([boxes_of(objects), random_boxes(count, view.size, rng)])
        owners = np.array([classes.index(item.label) for item in objects] + [-1] * count)
        negative = [may_be_negative(boxes, view.objects, x, self.negative_overlap) for x in classes]
        (histograms,) = view.pool(boxes, [self._block], "none")
        allowed = np.transpose(negative) & (owners[:, None] < 0)
        return {"regions": Packed.of(histograms), "owners": owners, "allowed": allowed}

    def _solve(self, common: State, rows: Sequence[np.ndarray]) -> State:
        histograms: Floats = common["regions"][np.concatenate(rows)].values()
        if not all(map(len, rows)):
            return {"weights": np.zeros(histograms.shape[1], np.float32)}
        gram = histograms @ histograms.T
        unit = 1 / max(float(np.median(gram.diagonal())), 1e-6)
        problem = SvmProblem(as_float32(gram)[None], np.arange(len(gram)) < len(rows[0]), self.cost)
        machine = problem.solve(np.full(1, unit))
        return {"weights": as_float32(unit * machine.coefficients) @ histograms}
