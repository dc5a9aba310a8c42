"""Draws images and objects for stochastic training, from a few images that are held in memory."""

from collections import Counter, deque
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from mkframe.data.annotations import Object, boxes_of
from mkframe.ops.arrays import Floats, Ints
from mkframe.ops.view import View

POOL = 128
"""The images whose maps are in memory."""
NEW_IN_A_STEP = 2


class Labelled(NamedTuple):
    """An image, and the objects in it that are examples of a class."""

    number: int
    view: View
    boxes: Floats
    """(n, 4)"""
    classes: Ints
    """(n,) as numbers."""
    weights: Floats
    """(n,) how often each object is drawn: more if its class is rare, less in a full image."""


class Pool(NamedTuple):
    """The images in memory, from which a training step draws its batch."""

    images: Sequence[Labelled]
    rng: np.random.Generator

    def some_images(self, count: int) -> list[Labelled]:
        return [self.images[i] for i in self.rng.integers(len(self.images), size=count)]

    def some_objects(self, count: int) -> list[tuple[Labelled, int]]:
        """Each as its image and its row there. None, if the pool has no object."""
        rows = self.weighted([image.weights for image in self.images], count)
        return [(self.images[place], row) for place, row in rows]

    def weighted(self, weights: Sequence[Floats], count: int) -> list[tuple[int, int]]:
        """Places in the pool and rows, drawn by a weight for each row of each image."""
        totals, starts = np.concatenate(weights).cumsum(), np.cumsum([0, *map(len, weights)])
        if not len(totals):
            return []
        drawn = np.searchsorted(totals, self.rng.random(count) * totals[-1])
        places = np.searchsorted(starts, drawn, "right") - 1
        return list(zip(places.tolist(), (drawn - starts[places]).tolist(), strict=True))


def examples(objects: Sequence[Object], classes: Sequence[str]) -> list[Object]:
    """The objects to learn from: those of `classes` that are not `difficult`."""
    return [item for item in objects if item.label in classes and not item.difficult]


def pools(
    views: Sequence[View], classes: Sequence[str], rng: np.random.Generator
) -> Iterator[Pool]:
    """A pool for each step, without end. All images pass through it in turn, in random orders."""
    counts = Counter(item.label for view in views for item in examples(view.objects, classes))

    def labelled(number: int) -> Labelled:
        own = examples((view := views[number]).objects, classes)
        numbers = np.array([classes.index(item.label) for item in own], np.intp)
        weights = np.array([counts[item.label] ** -0.5 * len(own) ** -0.25 for item in own])
        return Labelled(number, view, boxes_of(own), numbers, weights)

    def in_turn() -> Iterator[Labelled]:
        while True:
            yield from map(labelled, rng.permutation(len(views)).tolist())

    coming = in_turn()
    held = deque((next(coming) for _ in range(min(len(views), POOL))), POOL)
    while True:
        yield Pool(list(held), rng)
        if len(views) > POOL:
            held.extend(next(coming) for _ in range(NEW_IN_A_STEP))
