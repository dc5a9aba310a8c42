"""A proposer that all classes share: a small MLP scores and moves fixed boxes.

It sees a box and a ring around it on a coarse grid, in a few principal components of its channels.
"""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from pydantic import Field, PositiveFloat, PositiveInt

from mkframe.api import (
    Census,
    Channel,
    DenseMap,
    DescriptorChannel,
    Detections,
    Floats,
    Overlap,
    Proposer,
    Pyramid,
    ScoredBoxes,
    State,
    TrainingSet,
    View,
    boxes_of,
    in_parts,
)
from mkframe.learning import Network, Samples, fit_with_mining, jitter_boxes, train_mlp
from mkframe.ops import Integral, Pca, apply_offsets, as_float32, expand_boxes, ranking
from mkframe.runtime import seeded_rng
from mkframe_builtins.proposers.anchors import anchor_shapes, anchors

MARGIN = 0.2
RAMP = (0.25, 0.55)
SPREAD = 0.3
_SAMPLED_IMAGES = 48
_FEWEST_MINED_IMAGES = 120
_SAMPLES_FOR_A_MINED_IMAGE = 1250
_BOXES_AT_ONCE = 512


class AnchorBoxes(Proposer):
    """A small MLP scores and moves fixed boxes of the training shapes, for all classes."""

    name = "anchor-boxes"
    memorises = False

    pyramid: Pyramid = Field(default=(5,), max_length=1)
    """The one level on which a box and its ring are pooled."""
    keep: int | None = Field(default=1000, ge=1, le=20_000)
    """The most candidates in an image."""
    overlap: Overlap = 0.7
    """A candidate whose IoU with a better one is over this is dropped."""
    anchors: int = Field(default=40_000, ge=100, le=1_000_000)
    """The most fixed boxes in an image."""
    spacing: float = Field(default=1.0, ge=1)
    """The least distance between boxes of one shape, in pixels. Coarse maps need no closer ones."""
    dimensions: PositiveInt = 15
    """The principal components that it keeps of its channels together."""
    width: PositiveInt = 64
    """The number of hidden units."""
    samples: PositiveInt = 100_000
    """The number of boxes that it first learns from. Hard negatives then add a third as many."""
    epochs: PositiveFloat = 4.0
    """How often its last fit goes over those boxes."""

    def check(self, channels: Mapping[str, Channel]) -> None:
        if words := [name for name, x in channels.items() if isinstance(x, DescriptorChannel)]:
            raise ValueError(f"{words[0]} gives words. Set its `channels` to dense maps.")

    def suited(self, census: Census) -> dict[str, Any]:
        return {
            "keep": None,
            "min_keep": int(np.clip(20 * census.objects_in_image, 100, 2000)),
            "samples": int(np.clip(50 * len(census.sides), 30_000, 150_000)),
        }

    def fit(self, training: TrainingSet) -> State:
        count = len(training.sizes)
        wanted = [x for objects in training.objects for x in objects if x.label in training.classes]
        boxes = boxes_of([item for item in wanted if not item.difficult] or wanted)
        cells = training.map_images(
            functools.partial(self._some_cells, training.seed),
            images=range(min(count, _SAMPLED_IMAGES)),
        )
        state = self._principal_components(np.concatenate(list(cells)))
        state["shapes"] = anchor_shapes(boxes[:, 2:] - boxes[:, :2])

        def mine(network: Network | None, number: int) -> list[Samples]:
            draw = functools.partial(self._samples, training.classes, training.seed, state, network)
            if network is None:
                draw = functools.partial(draw, self.samples / 2 / count)
                return list(training.map_images(draw, flipped=True))
            images = min(
                count, max(_FEWEST_MINED_IMAGES, self.samples // _SAMPLES_FOR_A_MINED_IMAGE)
            )
            draw = functools.partial(draw, self.samples / 3 / images)
            return list(training.map_images(draw, images=range(images)))

        def fit(mined: Sequence[list[Samples]], previous: Network | None) -> Network:
            samples = Samples.join([image for part in mined for image in part])
            epochs = self.epochs if previous else self.epochs / 3
            return train_mlp(training.map, samples, 1, self.width, epochs, training.seed)

        return state | {"network": fit_with_mining(mine, fit, range(2))}

    def propose(self, view: View, classes: Sequence[str], keep: int, state: State) -> Detections:
        scored, offsets = self._scan(view, self._describer(view, state), state, state["network"])
        likely = 0 if self.keep else int((scored.scores > self.likely_score).sum())
        # Most of the best anchors move onto each other, and fall to NMS.
        best = ranking(scored.scores)[: max(8 * (self.keep or self.min_keep or 0), keep, likely)]
        found = ScoredBoxes(
            apply_offsets(scored.boxes[best], offsets[best], view.size), scored.scores[best]
        )
        return dict.fromkeys(classes, found.suppressed(self.overlap, max(keep, likely)))

    def _cells(self, view: View) -> tuple[Floats, float]:
        """The channels' maps side by side, on the finest one's grid; and its stride."""
        maps = [view.map(name) for name in self.channels or ()]
        dense = [x for x in maps if isinstance(x, DenseMap)]
        if len(dense) < len(maps):
            raise ValueError("its channels must be dense maps")
        finest = min(dense, key=lambda x: x.stride)
        return np.concatenate([_resampled(x, finest) for x in dense], axis=2), finest.stride

    def _some_cells(self, seed: int, view: View) -> Floats:
        cells = DenseMap(*self._cells(view))
        return cells.some_cells(boxes_of(view.objects), 200, seeded_rng(seed, view.size))

    def _principal_components(self, cells: Floats) -> State:
        pca = Pca.fit(cells, self.dimensions)
        projection = pca.whitening(0.01 * pca.variances[0] + 1e-9)
        return {"projection": as_float32(projection), "shift": as_float32(pca.mean @ projection)}

    def _describer(self, view: View, state: State) -> Callable[[Floats], Floats]:
        cells, stride = self._cells(view)
        # A last value of 1 tells the image from what lies outside it.
        projected = np.ones((*cells.shape[:2], len(state["shift"]) + 1), np.float32)
        flat = cells.reshape(-1, cells.shape[2]) @ state["projection"] - state["shift"]
        projected.reshape(len(flat), -1)[:, :-1] = flat
        integral, (level,) = Integral.of_dense(DenseMap(projected, stride)), self.pyramid
        gain = np.float32(integral.bins(level) ** 0.5)
        return lambda boxes: integral.pool(expand_boxes(boxes, MARGIN), level, "l2") * gain

    def _scan(
        self, view: View, describe: Callable[[Floats], Floats], state: State, network: Network
    ) -> tuple[ScoredBoxes, Floats]:
        boxes = anchors(state["shapes"], view.size, self.anchors, self.spacing)
        parts = in_parts(boxes, _BOXES_AT_ONCE)
        scores, offsets = zip(*(network(describe(part)) for part in parts), strict=True)
        return ScoredBoxes(boxes, np.concatenate(scores)[:, 0]), np.concatenate(offsets)

    def _samples(
        self,
        classes: Sequence[str],
        seed: int,
        state: State,
        network: Network | None,
        wanted: float,
        view: View,
    ) -> Samples:
        """Boxes around the objects and anywhere; or those that `network` scores highest."""
        rng = seeded_rng(seed, view.size, boxes_of(view.objects).tolist(), bool(network))
        objects = [item._replace(label="") for item in view.objects if item.label in classes]
        describe, count = self._describer(view, state), int(np.clip(wanted, 8, 2000))
        if network:
            best = self._scan(view, describe, state, network)[0].best(3 * count).boxes
            boxes = rng.permutation(best)[:count]
        else:
            every = anchors(state["shapes"], view.size, self.anchors // 4, self.spacing)
            near = jitter_boxes(objects, count // 2, SPREAD, view.size, rng)
            anywhere = every[rng.integers(len(every), size=count - len(near))]
            boxes = np.vstack(
                [near, apply_offsets(anywhere, rng.normal(0, 0.1, anywhere.shape), view.size)]
            )
        return Samples.of(boxes, describe, objects, [""], RAMP)


def _resampled(dense: DenseMap, like: DenseMap) -> Floats:
    """Its values at the centres of another map's cells. Counts give their roots."""
    values = dense.values
    values = np.sqrt(values, dtype="f") if values.dtype.kind == "u" else as_float32(values)
    for axis, size in enumerate(like.values.shape[:2]):
        if (dense.stride, values.shape[axis]) != (like.stride, size):
            centres = (np.arange(size) + 0.5) * like.stride / dense.stride
            values = values.take(centres.astype(np.intp), axis, mode="clip")
    return values
