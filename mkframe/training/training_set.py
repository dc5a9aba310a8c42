"""The training images as proposers and rescorers see them. It fulfils `TrainingSet`."""

import functools
import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

import cloudpickle
import xxhash

from mkframe.data.annotations import Object
from mkframe.ops.boxes import Detections
from mkframe.ops.view import View
from mkframe.runtime.accounting import attributed_to
from mkframe.runtime.cache import Cache, Entry, key_of
from mkframe.runtime.statefile import State
from mkframe.runtime.workers import Task, Workers
from mkframe.training.batch import Batch, TrainingImage, labelled_key
from mkframe.training.workshop import Workshop

T = TypeVar("T")


class Fold(NamedTuple):
    shop: Workshop
    held_out: Sequence[TrainingImage]
    """The images that the shop's cascade has not learned from, if it is cross-fitted."""


@dataclass(frozen=True)
class Results:
    """Runs the tasks of one `fit`, and keeps their results in the order of its calls."""

    component: str
    workers: Workers
    scratch: Cache
    known: dict[str, Entry]
    """Results by their task's name, which the fits of one step share."""
    _calls: Iterator[int] = field(default_factory=itertools.count)

    def entries(self, count: int) -> list[Entry]:
        call = next(self._calls)
        return [self.scratch.entry(call, number) for number in range(count)]

    def of(self, tasks: Sequence[Task[list[T]]], names: Sequence[str] = ()) -> Iterator[T]:
        entries = self.entries(len(tasks))
        if names:
            entries = list(map(self.known.setdefault, names, entries))
        self.workers.fill(f"Training {self.component}", dict(zip(entries, tasks, strict=True)))
        return (result for entry in entries for result in entry.read())


@dataclass(frozen=True)
class StoredTrainingSet:
    shop: Workshop
    pictures: Sequence[TrainingImage]
    folds: Sequence[Fold]
    """They hold the same images as `pictures`."""
    flip: bool
    detected_in_a_fold: int | None
    results: Results

    @property
    def classes(self) -> Sequence[str]:
        return self.shop.cascade.classes

    @functools.cached_property
    def objects(self) -> Sequence[Sequence[Object]]:
        return [picture.objects for picture in self.pictures]

    @functools.cached_property
    def sizes(self) -> Sequence[tuple[int, int]]:
        return [picture.size for picture in self.pictures]

    def map_images(
        self,
        function: Callable[[View], T],
        *,
        flipped: bool = False,
        images: Sequence[int] | None = None,
    ) -> Iterator[T]:
        pictures = list(self.pictures) if images is None else [self.pictures[i] for i in images]
        if flipped and self.flip:
            pictures += [picture.mirror() for picture in pictures]
        return self.results.of(self._tasks(_on_views, function, self.shop.batches(pictures)))

    def map_candidates(self, function: Callable[[View, Detections], T]) -> Iterator[T]:
        # Batches stay within a fold, so that the fits without each fold can share them.
        parts = [fold.held_out for fold in self.folds]
        parts += [[picture.mirror() for picture in part] for part in parts if self.flip]
        groups = [batch for part in parts for batch in self.shop.batches(part)]
        code, steps = (
            xxhash.xxh3_128_hexdigest(cloudpickle.dumps(function)),
            self.shop.cascade.steps,
        )
        names = [
            key_of(code, b.entry(len(steps)).path.stem, labelled_key(b.pictures)) for b in groups
        ]
        return self.results.of(self._tasks(_on_boxes, function, groups), names)

    def map_detections(self, function: Callable[[View, Detections], T]) -> Iterator[T]:
        groups = [
            batch
            for shop, held_out in self.folds
            for batch in shop.batches(held_out[: self.detected_in_a_fold])
        ]
        return self.results.of(self._tasks(_on_boxes, function, groups))

    def map(
        self, function: Callable[..., T], items: Sequence[Any], common: State | None = None
    ) -> Iterator[T]:
        shared = [] if common is None else [common]
        entries = self.results.entries(len(shared) + len(items))
        for entry, tree in zip(entries, [*shared, *items], strict=True):
            entry.write(tree)
        arguments = [[*entries[: len(shared)], item] for item in entries[len(shared) :]]
        return self.results.of(self._tasks(_on_stored, function, arguments))

    def _tasks(
        self, runner: Callable[..., list[T]], function: Callable[..., T], inputs: Sequence[Any]
    ) -> list[Task[list[T]]]:
        return [functools.partial(runner, self.results.component, function, x) for x in inputs]


def _on_views(component: str, function: Callable[[View], T], batch: Batch) -> list[T]:
    results = []
    for view in batch.views():
        with attributed_to(component, view.name):
            results.append(function(view))
    return results


def _on_boxes(component: str, function: Callable[[View, Detections], T], batch: Batch) -> list[T]:
    found = iter(batch.detections())
    return _on_views(component, lambda view: function(view, next(found)), batch)


def _on_stored(component: str, function: Callable[..., T], entries: Sequence[Entry]) -> list[T]:
    with attributed_to(component, "the training images"):
        return [function(*(entry.shared for entry in entries))]
