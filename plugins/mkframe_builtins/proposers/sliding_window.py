"""The fast linear SVM (Sec. 3.1), with windows of several aspect ratios or of one."""

import functools
import itertools
from collections.abc import Iterable, Mapping, Sequence
from typing import Literal

import numpy as np
from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt

from mkframe.api import (
    Channel,
    Detections,
    Floats,
    NegativeRule,
    Packed,
    Proposer,
    ScoredBoxes,
    State,
    TrainingSet,
    View,
    boxes_of,
)
from mkframe.learning import SvmProblem, fit_with_mining
from mkframe.ops import as_float32, ranking
from mkframe.runtime import seeded_rng
from mkframe_builtins.proposers.score_maps import Windows, linear_scores
from mkframe_builtins.proposers.window_shapes import cluster_shapes, intervals

MOST_POSITIVES = 600
_MINED_CANDIDATES = 300

type Pooled = dict[str, list[list[Packed]]]
"""For each class, each image's blocks."""


class SlidingWindow(Proposer):
    """A linear SVM slides windows of the training boxes' sizes and aspect ratios."""

    name = "sliding-window"

    shapes: int = Field(default=150, ge=1, le=1000)
    """The most window shapes for a class."""
    step: float = Field(default=0.1, ge=0.01, le=1)
    """How far a window moves, as a share of its size."""
    size_groups: PositiveInt = 10
    """Scores favour some sizes (Sec. 3.3), so each group of shapes gives as many candidates."""
    norm: Literal["l1", "none"] = "l1"
    """How histograms are normalised. Integral images cannot give l2."""
    cost: PositiveFloat = 10.0
    """The SVM's C."""
    negatives: NegativeRule = NegativeRule()
    """Which windows make negatives."""
    rounds: NonNegativeInt = 2
    """Rounds of mining, after a first fit to random windows."""
    mined_images: PositiveInt = 200
    """The number of training images that each round looks at."""

    def check(self, channels: Mapping[str, Channel]) -> None:
        if self.norm == "l1" and any(channel.signed for channel in channels.values()):
            raise ValueError("A channel with negative values has no mass map. Set norm to none.")

    def constrained(self, sizes: Floats) -> Floats:
        """The (width, height) of the training boxes, as far as windows may take them."""
        return sizes

    def fit(self, training: TrainingSet) -> State:
        classes = training.classes
        objects = list(itertools.chain(*training.objects))
        state: State = {}
        for label in classes:
            boxes = boxes_of(objects, label)
            if not len(boxes):  # in cross-fitting, one fold may hold the whole class
                boxes = as_float32([(0, 0, *training.sizes[0])])
            state[label] = {
                "shapes": cluster_shapes(self.constrained(boxes[:, 2:] - boxes[:, :2]), self.shapes)
            }
        found = training.map_images(functools.partial(self._positives, classes), flipped=True)
        positives = _gathered(found, classes, MOST_POSITIVES)

        def mine(previous: State | None, number: int) -> Pooled:
            first = number * self.mined_images
            images = {(first + i) % len(training.sizes) for i in range(self.mined_images)}
            search = functools.partial(self._negatives, previous or state)
            return _gathered(training.map_images(search, images=sorted(images)), classes, np.inf)

        def fit(mined: Sequence[Pooled], previous: State | None) -> State:
            items = []
            for label in classes:
                images = [blocks for part in (positives, *mined) for blocks in part[label]]
                count = sum(len(blocks[0]) for blocks in positives[label])
                items.append([count, list(map(Packed.join, zip(*images, strict=True)))])
            fitted = training.map(self._solve, items)
            return {x: state[x] | svm for x, svm in zip(classes, fitted, strict=True)}

        return fit_with_mining(mine, fit, range(self.rounds + 1))

    def propose(self, view: View, classes: Sequence[str], keep: int, state: State) -> Detections:
        return {label: self._best(view.for_class(label), keep, state[label]) for label in classes}

    def windows(self, shapes: Floats, size: tuple[int, int]) -> Windows:
        across, down = ([intervals(x, size[i], self.step) for x in shapes[:, i]] for i in (0, 1))
        return Windows.of(across, down)

    def _best(self, view: View, keep: int, state: State) -> ScoredBoxes:
        """The best window of each size group, then the second best of each, and so on."""
        windows = self.windows(state["shapes"], view.size)
        if "weights" in state:
            weights = dict(zip(self.blocks, state["weights"], strict=True))
            scores = linear_scores(view, windows, weights, self.norm == "l1") + state["bias"]
        else:
            scores = seeded_rng(view.size, boxes_of(view.objects).tolist()).random(len(windows))
        shapes = np.linspace(0, len(state["shapes"]), self.size_groups + 1).round().astype(int)
        limits = windows.bounds[shapes, 2]
        ranked = [
            start + ranking(scores[start:end])[:keep] for start, end in itertools.pairwise(limits)
        ]
        turn = np.concatenate([np.arange(len(group)) for group in ranked])
        chosen = np.concatenate(ranked)[np.argsort(turn, kind="stable")[:keep]]
        return ScoredBoxes(windows.boxes(chosen), scores[chosen])

    def _pooled(self, view: View, label: str, boxes: Floats) -> list[Packed]:
        return list(map(Packed.of, view.for_class(label).pool(boxes, self.blocks, self.norm)))

    def _positives(self, classes: Sequence[str], view: View) -> State:
        counted = [item for item in view.objects if not item.difficult]
        present = sorted({item.label for item in counted} & set(classes))
        return {label: self._pooled(view, label, boxes_of(counted, label)) for label in present}

    def _negatives(self, state: State, view: View) -> State:
        pooled = {}
        for label, found in self.propose(view, list(state), _MINED_CANDIDATES, state).items():
            allowed = self.negatives.allowed(found, view.objects, label)
            pooled[label] = self._pooled(view, label, self.negatives.hardest(allowed).boxes)
        return pooled

    def _solve(self, regions: tuple[int, list[Packed]]) -> State:
        positives, blocks = regions
        if not 0 < positives < len(blocks[0]):
            return {}
        histograms = [block.values() for block in blocks]
        # Blocks of many bins have short histograms. Each gets the same say.
        shares = [len(h) / len(blocks) / max(float(np.square(h).sum()), 1e-30) for h in histograms]
        gram = sum(share * (h @ h.T) for share, h in zip(shares, histograms, strict=True))
        problem = SvmProblem(
            as_float32(gram)[None], np.arange(len(blocks[0])) < positives, self.cost
        )
        machine = problem.solve(np.ones(1))
        weights = [s * machine.coefficients @ h for s, h in zip(shares, histograms, strict=True)]
        return {"weights": list(map(as_float32, weights)), "bias": machine.bias}


class FixedAspectWindow(SlidingWindow):
    """A linear SVM slides windows of many sizes and one aspect ratio."""

    name = "fixed-aspect-window"

    def constrained(self, sizes: Floats) -> Floats:
        stretch = np.sqrt(np.median(sizes[:, 0] / sizes[:, 1]))
        return np.sqrt(sizes.prod(axis=1, keepdims=True)) * [stretch, 1 / stretch]


def _gathered(images: Iterable[State], classes: Sequence[str], most: float) -> Pooled:
    """The images' regions, until a class has `most`."""
    regions: Pooled = {label: [] for label in classes}
    counts = dict.fromkeys(classes, 0)
    for image in images:
        for label, blocks in image.items():
            if counts[label] < most:
                counts[label] += len(blocks[0])
                regions[label].append([Packed.join([block]) for block in blocks])  # frees the file
    return regions
