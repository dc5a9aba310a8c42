"""Moves a box onto its object: the search around candidates that Vedaldi et al. suggest in Sec. 6.

It is a ridge regression under the Hellinger kernel. All classes learn one together, and each then
learns from what is left of its own errors.
"""

import functools
from collections.abc import Sequence

import numpy as np
from pydantic import Field, PositiveFloat, PositiveInt

from mkframe.api import (
    Detections,
    Floats,
    Ints,
    Pyramid,
    Rescorer,
    ScoredBoxes,
    State,
    TrainingSet,
    View,
    boxes_of,
    in_parts,
)
from mkframe.learning import Samples, jitter_boxes
from mkframe.ops import apply_offsets, as_float32, region_features
from mkframe.runtime import seeded_rng

SPREAD = 0.25
RAMP = (0.35, 0.36)
"""A box with a lower IoU is too far away to learn from."""
FROM_AN_IMAGE = 16
"""The fewest samples that are worth an image's maps."""
_MOST_VALUES = 3e8
"""Of all samples together. A single fit takes a fifth at most."""


class BoxRegression(Rescorer):
    """Moves each box toward its object, from what lies in it and around it."""

    name = "box-regression"
    memorises = False

    channels: tuple[str, ...] = Field(default=("hog", "color-names"), min_length=1)
    pyramid: Pyramid = (7,)
    """The levels on which a box and its ring are pooled."""
    margin: float = Field(default=0.2, ge=0, le=2)
    """The width of the ring, as a share of the box's size."""
    ridge: PositiveFloat = 0.15
    """The penalty on the weights, for each feature."""
    samples: PositiveInt = 100_000
    """The most displaced copies of the training boxes that it learns from."""

    def fit(self, training: TrainingSet) -> State:
        classes = list(training.classes)
        (length,) = training.map_images(self._length, images=[0])
        wanted = min(self.samples, _MOST_VALUES / length, 200 * sum(map(len, training.objects)))
        images = min(len(training.sizes), int(wanted / FROM_AN_IMAGE) + 1)
        flipped = 2 * images * FROM_AN_IMAGE <= wanted
        draw = functools.partial(
            self._samples, classes, training.seed, int(wanted / images / (1 + flipped)) + 1
        )
        parts = training.map_images(draw, flipped=flipped, images=range(images))
        samples = Samples.join(list(parts))
        rows, most = (
            seeded_rng(training.seed).permutation(len(samples)),
            int(_MOST_VALUES / 5 / length) + 1,
        )
        common = {"samples": samples, "start": np.zeros((length + 1, 4), np.float32)}
        (common["start"],) = training.map(self._improved, [rows[:most]], common)
        own = [rows[samples.classes[rows] == number][:most] for number in range(len(classes))]
        return dict(zip(classes, training.map(self._improved, own, common), strict=True))

    def rescore(self, view: View, detections: Detections, state: State) -> Detections:
        def regressed(boxes: Floats, weights: Floats) -> Floats:
            features = region_features(view, self.blocks, self.margin, boxes)
            return apply_offsets(boxes, features @ weights[:-1] + weights[-1], view.size)

        return {
            label: ScoredBoxes(
                np.concatenate([regressed(part, state[label]) for part in in_parts(found.boxes)]),
                found.scores,
            )
            for label, found in detections.items()
            if len(found)
        }

    def _length(self, view: View) -> int:
        return region_features(
            view, self.blocks, self.margin, as_float32([(0, 0, *view.size)])
        ).shape[1]

    def _samples(self, classes: Sequence[str], seed: int, count: int, view: View) -> Samples:
        objects = [item for item in view.objects if item.label in classes]
        rng = seeded_rng(seed, view.size, boxes_of(objects).tolist())
        describe = functools.partial(region_features, view, self.blocks, self.margin)
        boxes = jitter_boxes(objects, count, SPREAD, view.size, rng)
        samples = Samples.of(boxes, describe, objects, classes, RAMP)
        return samples[samples.quality > 0]

    def _improved(self, common: State, rows: Ints) -> Floats:
        """(features + 1, 4): the start's weights and bias, plus a fit to its errors in the rows."""
        from sklearn.linear_model import Ridge

        start, samples = common["start"], common["samples"][rows]
        if not len(samples):
            return start
        features = samples.codes / np.float32(samples.CODES_IN_ONE)
        errors = samples.offsets - features @ start[:-1] - start[-1]
        fit = Ridge(self.ridge * features.shape[1], copy_X=False).fit(features, errors)
        return as_float32(start + np.vstack([fit.coef_.T, fit.intercept_]))
