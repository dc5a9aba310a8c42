"""The jumping window (Sec. 3.1), after Chum and Zisserman.

A word that was seen in an object predicts that object's box, relative to the word's own position
and scale. Training merges each word's boxes into modes. In a new image every word jumps to the
boxes of its modes; boxes that nearly agree are merged, and their weights add up.
"""

import functools
from collections.abc import Sequence

import numpy as np
from pydantic import Field, PositiveInt

from mkframe.api import (
    Detections,
    Floats,
    Ints,
    Overlap,
    Proposer,
    ScoredBoxes,
    State,
    TrainingSet,
    View,
)
from mkframe.ops import as_float32, contains
from mkframe.runtime import load_loops, seeded_rng
from mkframe_builtins.proposers.box_lattice import MOST_INTERVALS, STEPS, interval_table

_loops = load_loops(__name__)

WORDS_PER_OBJECT = 150
BOXES_PER_WORD = 400
"""Samples of these sizes keep the search for modes, which is quadratic, in bounds."""


class JumpingWindow(Proposer):
    """Discriminative words vote for the boxes that they were seen in."""

    name = "jumping-window"

    channels: tuple[str, ...] = Field(default=("sparse-words",), min_length=1, max_length=1)
    """One channel, whose words have a scale."""
    merge_overlap: Overlap = 0.75
    """A word's boxes with a higher IoU can join one mode."""
    votes: PositiveInt = 25_000
    """About how many modes an image's words vote for, in each class. Weak modes are thinned."""

    def fit(self, training: TrainingSet) -> State:
        seen: dict[str, list[Floats]] = {
            label: [np.empty((0, 6), "f")] for label in training.classes
        }
        counts, images = np.zeros(1), 0
        for image in training.map_images(
            functools.partial(self._observe, training.classes), flipped=True
        ):
            counts, images = counts + image["counts"], images + 1
            for label, sightings in image["sightings"].items():
                seen[label].append(sightings)
        classes = [np.concatenate(parts) for parts in seen.values()]
        modes = training.map(functools.partial(self._modes, counts / images), classes)
        return {"intervals": interval_table(), "modes": dict(zip(seen, modes, strict=True))}

    def propose(self, view: View, classes: Sequence[str], keep: int, state: State) -> Detections:
        words, size = view.words(self.channels[0]), np.tile(as_float32(view.size), 2)
        # In fractions of the image, a jump is: place + mode × reach.
        places, reaches = (
            np.tile(words.points, 2) / size,
            _scales(view, self.channels[0])[:, None] / size,
        )
        table = state["intervals"]
        if table.shape != (STEPS + 1, STEPS + 1) or table.max() >= MOST_INTERVALS:
            raise ValueError("its table of intervals is damaged")
        slots = np.zeros((int(table.max()) + 1,) * 2, np.int32)
        found = {}
        for label in classes:
            starts, modes = state["modes"][label]["starts"], state["modes"][label]["modes"]
            counts = np.diff(starts.astype(np.int64), prepend=0, append=len(modes))
            if (
                len(starts) != words.vocabulary_size + 1
                or counts.min() < 0
                or modes.shape[1:] != (5,)
            ):
                raise ValueError(f"its modes for '{label}' do not fit the vocabulary")
            sums = np.empty((min(counts[1:][words.words].sum(), slots.size) + 1, 5), np.float32)
            filled = _loops.vote(words.words, places, reaches, starts, modes, table, slots, sums)
            best = ScoredBoxes(sums[1:filled, :4], sums[1:filled, 4]).best(keep)
            found[label] = ScoredBoxes(best.boxes / best.scores[:, None] * size, best.scores)
        return found

    def _observe(self, classes: Sequence[str], view: View) -> State:
        """Rows of a word, its object's box as seen from it, and its share of the object."""
        words, scales = view.words(self.channels[0]), _scales(view, self.channels[0])
        sightings: dict[str, list[Floats]] = {}
        for item in view.objects:
            if item.difficult or item.label not in classes:
                continue
            inside = np.flatnonzero(contains(np.array([item.box]), words.points))
            inside = seeded_rng(item.box).permutation(inside)[:WORDS_PER_OBJECT]
            relative = (item.box - np.tile(words.points[inside], 2)) / scales[inside, None]
            # Each object has the same say, so that large ones do not drown the small.
            shares = np.ones(len(inside)) / max(len(inside), 1)
            rows = np.column_stack([words.words[inside], relative, shares])
            sightings.setdefault(item.label, []).append(as_float32(rows))
        return {
            "counts": np.bincount(words.words, minlength=words.vocabulary_size).astype(np.int32),
            "sightings": {label: np.concatenate(rows) for label, rows in sightings.items()},
        }

    def _modes(self, frequency: Floats, sightings: Floats) -> State:
        """Rows of a relative box and a weight, by word; and where each word's rows start."""
        rng = seeded_rng(len(sightings))
        sightings = rng.permutation(sightings)
        sightings = sightings[np.argsort(sightings[:, 0], kind="stable")]
        words, counts = np.unique(sightings[:, 0].astype(np.intp), return_counts=True)
        modes: list[Floats] = [np.empty((0, 5))]
        owners = [np.empty(0, np.intp)]
        for word, rows in zip(
            words, np.split(sightings[:, 1:], counts.cumsum()[:-1]), strict=False
        ):
            merged = merge_boxes(rows[:BOXES_PER_WORD], self.merge_overlap)
            # The word's discriminability, shared among its modes by their support.
            merged[:, 4] *= rows[:, 4].sum() / merged[:, 4].sum() / frequency[word]
            modes.append(merged)
            owners.append(np.full(len(merged), word))
        table, owner = np.concatenate(modes), np.concatenate(owners)
        # A weak mode is kept by chance and made stronger, which leaves the expected votes alone.
        weight_in_an_image = max(float(table[:, 4] @ frequency[owner]), 1e-9)
        chance = np.minimum(1, table[:, 4] * self.votes / weight_in_an_image)
        table[:, 4] /= chance
        kept = rng.random(len(table)) < chance
        starts = np.searchsorted(owner[kept], np.arange(len(frequency) + 1))
        return {"starts": starts.astype(np.int32), "modes": as_float32(table[kept])}


def merge_boxes(weighted: Floats, iou: float) -> Floats:
    """Merge rows of a box and a weight by quick shift, into mean boxes and summed weights."""
    parents: Ints = np.empty(len(weighted), np.intp)
    _loops.quick_shift(as_float32(weighted), iou, parents)
    while (parents != parents[parents]).any():
        parents = parents[parents]
    sums = np.zeros((len(weighted), 5))
    np.add.at(sums, parents, np.column_stack([weighted[:, :4] * weighted[:, 4:], weighted[:, 4]]))
    sums = sums[sums[:, 4] > 0]
    sums[:, :4] /= sums[:, 4:]
    return sums


def _scales(view: View, channel: str) -> Floats:
    scales = view.words(channel).scales
    if scales is None or not scales.all():
        raise ValueError(
            f"the words of {channel} have no scale: give it a channel of detected points"
        )
    return scales
