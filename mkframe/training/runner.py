"""Runs a cascade, as far as it is trained, on a data set: on the workers and through the cache."""

import dataclasses
import functools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from mkframe.ops.boxes import Detections
from mkframe.pipeline.cascade import Cascade, TrainedStep
from mkframe.runtime.cache import Cache
from mkframe.runtime.workers import Workers, batches
from mkframe.training.batch import Batch
from mkframe.training.images import TrainingImage


@dataclass(frozen=True)
class Runner:
    cascade: Cascade
    cache: Cache
    workers: Workers
    base_key: str
    """What all results depend on: the engine's source, the seed, whether images are enlarged."""
    seed: int
    given: Mapping[TrainingImage, Detections] = field(default_factory=dict)
    """The boxes that a cascade without a proposer starts from."""

    def with_step(self, step: TrainedStep) -> Runner:
        return self.with_cascade(steps=(*self.cascade.steps, step))

    def with_only(self, steps: Sequence[int]) -> Runner:
        return self.with_cascade(steps=tuple(self.cascade.steps[number] for number in steps))

    def with_cascade(self, **changes: Any) -> Runner:
        return dataclasses.replace(self, cascade=dataclasses.replace(self.cascade, **changes))

    def batches(self, images: Sequence[TrainingImage]) -> list[Batch]:
        return [
            Batch(group, self.cascade, self.cache, [self.given[x] for x in group if self.given])
            for group in batches(images)
        ]

    def detect(self, title: str, images: Sequence[TrainingImage]) -> Iterator[Detections]:
        """Each image's boxes after the last step, at the working size."""
        groups = self.batches(images)
        missing = [x for x in groups if not x.entry(len(self.cascade.steps)).is_whole()]
        self.workers.run(title, [functools.partial(_cache_detections, x) for x in missing])
        return (detections for batch in groups for detections in batch.detections())


class Fold(NamedTuple):
    runner: Runner
    held_out: Sequence[TrainingImage]
    """The images that the runner's cascade has not learned from, if it is cross-fitted."""


def held_out_detections(folds: Sequence[Fold]) -> dict[TrainingImage, Detections]:
    """Each image's boxes, at the working size, from its own fold's cascade."""
    return {
        image: found
        for runner, images in folds
        for image, found in zip(images, runner.detect("Detecting", images), strict=True)
    }


def _cache_detections(batch: Batch) -> None:
    batch.detections()
