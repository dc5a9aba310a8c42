"""The engine's `TrainingSet`: it runs a step's functions on the workers and caches the results."""

import dataclasses
import functools
import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import cloudpickle
import xxhash

from mkframe.data.annotations import Object
from mkframe.ops.boxes import Detections
from mkframe.ops.view import View
from mkframe.pipeline.contracts.training import Training
from mkframe.runtime.accounting import attributed_to
from mkframe.runtime.cache import Cache, Entry, key_of
from mkframe.runtime.statefile import State
from mkframe.training.batch import Batch, Views
from mkframe.training.images import TrainingImage, labelled_key
from mkframe.training.runner import Fold, Runner

FOLD_EFFORT = 0.5
RETRAINING_EFFORT = 0.12


@dataclass(frozen=True)
class CachedTrainingSet:
    component: str
    runner: Runner
    images: Sequence[TrainingImage]
    folds: Sequence[Fold]
    """They hold the same images as `images`."""
    all_images: int
    options: Training
    scratch: Cache
    """For results that are needed only until the step is trained."""
    previous_states: Sequence[Entry] = ()
    """In retraining, the step's last state, and then that of each fold."""
    whole_effort: float = 1.0
    fitted_folds: int | None = None
    """How many of the first folds are cross-fitted, if not all."""
    folds_left_out: int = 0
    _shared: dict[str, Entry] = field(default_factory=dict)
    """Results by their task's key, which the training sets without each fold share."""
    _calls: Iterator[int] = field(default_factory=itertools.count, init=False)

    @property
    def classes(self) -> Sequence[str]:
        return self.runner.cascade.classes

    @functools.cached_property
    def objects(self) -> Sequence[Sequence[Object]]:
        return [image.objects for image in self.images]

    @functools.cached_property
    def sizes(self) -> Sequence[tuple[int, int]]:
        return [image.size for image in self.images]

    @property
    def seed(self) -> int:
        return self.runner.seed

    @property
    def flip(self) -> bool:
        """Another detector's boxes are not known for the mirror images."""
        return self.options.flip and not self.runner.given

    @property
    def previous(self) -> State | None:
        return self.previous_states[0].shared if self.previous_states else None

    @property
    def effort(self) -> float:
        effort = self.whole_effort * (RETRAINING_EFFORT if self.previous_states else 1)
        return effort * FOLD_EFFORT**self.folds_left_out

    def map_images[T](
        self,
        function: Callable[[View], T],
        *,
        flipped: bool = False,
        images: Sequence[int] | None = None,
    ) -> Iterator[T]:
        chosen = list(self.images) if images is None else [self.images[i] for i in images]
        if flipped and self.flip:
            chosen += [image.mirror() for image in chosen]
        return self._run(_on_views, function, self.runner.batches(chosen))

    def map_candidates[T](
        self, function: Callable[[View, Detections], T], *, flipped: bool = True
    ) -> Iterator[T]:
        # Batches stay within a fold, so that the fits without each fold can share them.
        parts = [fold.held_out for fold in self.folds]
        parts += [[image.mirror() for image in part] for part in parts if flipped and self.flip]
        groups = [batch for part in parts for batch in self.runner.batches(part)]
        code = xxhash.xxh3_128_hexdigest(cloudpickle.dumps(function))
        steps = len(self.runner.cascade.steps)
        keys = [key_of(code, x.entry(steps).path.stem, labelled_key(x.images)) for x in groups]
        images = (image for batch in groups for image in batch.images)
        results = dict(zip(images, self._run(_on_boxes, function, groups, keys), strict=True))
        sides = [*self.images, *(image.mirror() for image in self.images)]
        return (results.pop(image) for image in sides if image in results)

    def map_detections[T](self, function: Callable[[View, Detections], T]) -> Iterator[T]:
        most, folds = self.options.held_out_images, self.folds[: self.fitted_folds]
        in_a_fold = most and -(-most // (len(folds) + self.folds_left_out))
        groups = [batch for runner, images in folds for batch in runner.batches(images[:in_a_fold])]
        return self._run(_on_boxes, function, groups)

    def map[T](
        self, function: Callable[..., T], items: Sequence[Any], common: State | None = None
    ) -> Iterator[T]:
        shared = [] if common is None else [common]
        entries = self._entries(len(shared) + len(items))
        for entry, tree in zip(entries, [*shared, *items], strict=True):
            entry.write(tree)
        arguments = [[*entries[: len(shared)], item] for item in entries[len(shared) :]]
        return self._run(_on_entries, function, arguments)

    def map_with_images[T](
        self, function: Callable[[Sequence[View], Any], T], items: Sequence[Any]
    ) -> Iterator[T]:
        views = Views(Batch(self.images, self.runner.cascade, self.runner.cache))
        return self.map(functools.partial(function, views), items)

    def augmented(self, copies: int) -> CachedTrainingSet:
        if not copies or self.runner.given:
            return self

        def extended(images: Sequence[TrainingImage]) -> list[TrainingImage]:
            return [*images, *(x for image in images for x in image.copies(copies, flip=self.flip))]

        return dataclasses.replace(
            self,
            images=extended(self.images),
            folds=[Fold(runner, extended(images)) for runner, images in self.folds],
            scratch=self.scratch.part(f"augmented-{copies}"),
        )

    def without_each_fold(self) -> list[CachedTrainingSet]:
        return [
            self._without(number, fold)
            for number, fold in enumerate(self.folds[: self.fitted_folds])
        ]

    def _without(self, number: int, fold: Fold) -> CachedTrainingSet:
        held_out = set(fold.held_out)
        return dataclasses.replace(
            self,
            runner=fold.runner,
            images=[image for image in self.images if image not in held_out],
            folds=[other for other in self.folds if other is not fold],
            scratch=self.scratch.part(f"fold-{number}-of-{len(self.folds)}"),
            previous_states=self.previous_states[number + 1 : number + 2],
            fitted_folds=None,
            folds_left_out=self.folds_left_out + 1,
        )

    def _entries(self, count: int) -> list[Entry]:
        """Keyed by the order of the step's calls, which a resumed run repeats."""
        call = next(self._calls)
        return [self.scratch.entry(call, number) for number in range(count)]

    def _run[T](
        self,
        task: Callable[..., list[T]],
        function: Callable[..., T],
        inputs: Sequence[Any],
        keys: Sequence[str] = (),
    ) -> Iterator[T]:
        entries = self._entries(len(inputs))
        if keys:
            entries = list(map(self._shared.setdefault, keys, entries, strict=True))
        tasks = [functools.partial(task, self.component, function, x) for x in inputs]
        title = f"Training {self.component}"
        self.runner.workers.fill(title, dict(zip(entries, tasks, strict=True)))
        return (result for entry in entries for result in entry.read())


def _on_views[T](component: str, function: Callable[[View], T], batch: Batch) -> list[T]:
    results = []
    for view in batch.views():
        with attributed_to(component, view.name):
            results.append(function(view))
    return results


def _on_boxes[T](
    component: str, function: Callable[[View, Detections], T], batch: Batch
) -> list[T]:
    found = iter(batch.detections())
    return _on_views(component, lambda view: function(view, next(found)), batch)


def _on_entries[T](component: str, function: Callable[..., T], entries: Sequence[Entry]) -> list[T]:
    with attributed_to(component, "the training images"):
        return [function(*(entry.shared for entry in entries))]
