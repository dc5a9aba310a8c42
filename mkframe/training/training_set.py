"""The training images as proposers and rescorers see them. It fulfils `TrainingSet`."""

import functools
import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

from mkframe.data.annotations import Object
from mkframe.data.boxes import Detections
from mkframe.features.view import View
from mkframe.training.batch import Batch, Picture
from mkframe.training.workshop import Workshop
from mkframe.work.accounting import charged_to
from mkframe.work.store import Entry, Store
from mkframe.work.workers import Task

T = TypeVar("T")


@dataclass(frozen=True)
class StoredTrainingSet:
    shop: Workshop
    pictures: Sequence[Picture]
    held_out: Sequence[Picture]
    flip: bool
    component: str
    scratch: Store
    _calls: Iterator[int] = field(default_factory=itertools.count)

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
        groups = self.shop.batches(pictures)
        return self._run(
            [functools.partial(_on_views, self.component, function, b) for b in groups]
        )

    def map_detections(self, function: Callable[[View, Detections], T]) -> Iterator[T]:
        if not self.held_out:
            raise TypeError("map_detections needs `learns_from_detections = True`")
        groups = self.shop.batches(self.held_out)
        return self._run(
            [functools.partial(_on_boxes, self.component, function, b) for b in groups]
        )

    def map(self, function: Callable[[Any], T], items: Sequence[Any]) -> Iterator[T]:
        call = next(self._calls)
        entries = [self.scratch.entry("item", call, number) for number in range(len(items))]
        for entry, item in zip(entries, items, strict=True):
            entry.write(item)
        return self._run(
            [functools.partial(_on_item, self.component, function, e) for e in entries]
        )

    def _run(self, tasks: Sequence[Task[list[T]]]) -> Iterator[T]:
        call = next(self._calls)
        stored = {self.scratch.entry(call, number): task for number, task in enumerate(tasks)}
        entries = self.shop.workers.fill(f"Training {self.component}", stored)
        return (result for entry in entries for result in entry.read())


def _on_views(component: str, function: Callable[[View], T], batch: Batch) -> list[T]:
    results = []
    for view in batch.views():
        with charged_to(component, view.name):
            results.append(function(view))
    return results


def _on_boxes(component: str, function: Callable[[View, Detections], T], batch: Batch) -> list[T]:
    found = iter(batch.detections())
    return _on_views(component, lambda view: function(view, next(found)), batch)


def _on_item(component: str, function: Callable[[Any], T], item: Entry) -> list[T]:
    with charged_to(component, "the training images"):
        return [function(item.read())]
