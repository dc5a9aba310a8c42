"""A fully convolutional proposer that all classes share.

The maps are resampled on a pyramid of grids whose strides double, and one small network runs on all
of them. So it meets every object at about one size, and each example serves all scales.
"""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from pydantic import Field

from mkframe.api import (
    Census,
    Convolutional,
    Detections,
    Floats,
    Overlap,
    Proposer,
    ScoredBoxes,
    State,
    TrainingSet,
    View,
    boxes_of,
)
from mkframe.learning import (
    Labelled,
    Layers,
    Pool,
    Tensor,
    examples,
    likely_score,
    may_be_negative,
    pools,
    train_network,
)
from mkframe.ops import Standardiser, clip_boxes, roi_align
from mkframe.runtime import seeded_rng
from mkframe_builtins.proposers import dense_network as network
from mkframe_builtins.proposers.dense_network import OBJECT_CELLS, Targets

CROP = 16
"""The side, in cells, of the grids that it is trained on."""
OBJECT_CROPS, RANDOM_CROPS = 11, 5
"""In a batch."""
MOST_LIKELY = 0.25
"""The largest share of a batch's cells that may count as unlabelled objects."""
MIN_LOG_ODDS = -3.0
"""A cell that scores less gives no candidate, unless it is the best of its grid."""


class DenseHead(Convolutional, Proposer):
    """A small convolutional network scores every place and size, and gives a box there."""

    name = "dense-head"
    likely_score = -1.5
    steps_factor = 32
    class_outputs = "output", 0

    overlap: Overlap = 0.65
    """A candidate whose IoU with a better one is higher is dropped."""
    min_stride: float = Field(default=8, ge=1)
    """The least stride of the finest grid, in pixels. Time grows with one over its square."""

    def suited(self, census: Census) -> dict[str, Any]:
        return {"keep": None, "min_keep": int(np.clip(4 * census.objects_in_image, 20, 100))}

    def fit(self, training: TrainingSet) -> State:
        wanted = [item for own in training.objects for item in examples(own, training.classes)]
        sizes = network.object_sizes(boxes_of(wanted)) / OBJECT_CELLS if wanted else np.ones(1)
        finest = max(1.2 * np.quantile(sizes, 0.05), self.min_stride)
        levels = max(np.ceil(np.log2(np.quantile(sizes, 0.995) / finest) + 0.75), 1)
        start, strides = self.starting_state(training), finest * 2 ** np.arange(levels)
        classes, inputs = start["classes"], start["inputs"]
        trainer = _Trainer(classes, inputs, strides, self.width, training.flip, len(wanted))
        training = self.with_copies(training)
        train = functools.partial(trainer.train, self.training_steps(training), training.seed)
        (weights,) = training.map_with_images(train, [start["weights"]])
        return start | {"strides": strides, "weights": weights}

    def propose(self, view: View, classes: Sequence[str], keep: int, state: State) -> Detections:
        boxes, scores = zip(*(self._scan(view, x, state) for x in state["strides"]), strict=True)
        found = ScoredBoxes(clip_boxes(np.concatenate(boxes), view.size), np.concatenate(scores))
        return dict.fromkeys(classes, found.suppressed(self.overlap, self.keep and keep))

    def _scan(self, view: View, stride: float, state: State) -> tuple[Floats, Floats]:
        """The likely boxes on one grid, which reaches a cell beyond the image on every side."""
        columns, rows = np.ceil(np.divide(view.size, stride)).astype(int) + 2
        region = stride * (np.array([[0, 0, columns, rows]]) - 1)
        grid, weights = roi_align(view, state["inputs"], region, rows, columns), state["weights"]
        classes = len(weights["output.bias"]) - 4
        (outputs,) = network.forward(Layers(weights), grid, classes, self.width).value
        scores = network.log_odds(outputs).max(axis=2)
        cells = np.nonzero(scores > MIN_LOG_ODDS)
        if not len(cells[0]):
            cells = np.unravel_index([scores.argmax()], scores.shape)
        return stride * (network.boxes_at(outputs[cells], *cells) - 1), scores[cells]


@dataclass(frozen=True)
class _Trainer:
    classes: Sequence[str]
    inputs: Sequence[Standardiser]
    strides: Floats
    width: int
    flip: bool
    objects: int

    def train(self, steps: int, seed: int, views: Sequence[View], weights: State) -> State:
        rng = seeded_rng(seed, DenseHead.name)
        batches = (functools.partial(self._gradients, x) for x in pools(views, self.classes, rng))
        return train_network(batches, steps, rng, weights)

    def _gradients(self, pool: Pool, layers: Layers) -> dict[Tensor, Floats]:
        images, corners, steps = self._crops(pool)
        grids, targets = [], []
        for image, corner, step in zip(images, corners, steps, strict=True):
            region = np.hstack([corner, corner + CROP * step])[None]
            grids.append(roi_align(image.view, self.inputs, region, CROP, CROP))
            boxes = ((image.boxes.reshape(-1, 2) - corner) / step).reshape(-1, 4)
            finest = abs(step.prod()) < 2.1 * self.strides[0] ** 2
            targets.append(Targets.of(boxes, image.classes, CROP, finest=finest))
        outputs = network.forward(layers, np.concatenate(grids), len(self.classes), self.width)

        numbers = np.repeat(np.arange(len(images)), [len(own.rows) for own in targets])
        joined = Targets(*map(np.concatenate, zip(*targets, strict=True)))
        scores = network.log_odds(outputs.value).max(axis=3)
        least = likely_score(scores[numbers, joined.rows, joined.columns], self.objects)
        likely = scores > np.maximum(least, np.quantile(scores, 1 - MOST_LIKELY))
        negative = np.ones(scores.shape, bool)
        for number, view in enumerate(image.view for image in images):
            if view.partial or any(item.difficult for item in view.objects):
                cells = np.nonzero(negative[number])
                ends = network.boxes_at(outputs.value[number][cells], *cells).reshape(-1, 2, 2)
                boxes = np.sort(ends * steps[number] + corners[number], axis=1).reshape(-1, 4)
                own = view.partial & likely[number][cells]
                negative[number][cells] = may_be_negative(boxes, view.objects, likely=own)
        return {outputs: network.loss_gradient(outputs.value, numbers, joined, negative)}

    def _crops(self, pool: Pool) -> tuple[list[Labelled], Floats, Floats]:
        """Grids near objects and anywhere, at random scales: images, (n, 2) corners and steps."""
        rng, objects = pool.rng, pool.some_objects(OBJECT_CROPS)
        boxes = np.array([image.boxes[row] for image, row in objects]).reshape(-1, 4)
        images = [image for image, _ in objects] + pool.some_images(RANDOM_CROPS)
        sizes, count = np.array([image.view.size for image in images]), len(images)

        fitting = np.maximum(network.object_sizes(boxes) / OBJECT_CELLS, self.strides[0])
        often = 1 / self.strides / (1 / self.strides).sum()
        strides = np.hstack([fitting, rng.choice(self.strides, RANDOM_CROPS, p=often)])
        stretch = rng.uniform(-0.5, 0.5, (count, 1)) + rng.uniform(-0.2, 0.2, (count, 1)) * (1, -1)
        steps = strides[:, None] * 2**stretch

        centres = rng.random((count, 2)) * sizes
        centres[: len(boxes)] = (boxes[:, :2] + boxes[:, 2:]) / 2
        centres += rng.uniform(-CROP / 4, CROP / 4, (count, 2)) * steps
        # As in detection, a grid reaches at most a cell beyond an image that can hold it.
        room = np.maximum(sizes / 2 - CROP / 2 * steps, 0) + steps
        centres = np.clip(centres, sizes / 2 - room, sizes / 2 + room)
        steps[:, 0] *= rng.choice((1, -1), count) if self.flip else 1
        return images, centres - CROP / 2 * steps, steps
