"""What every part of training works with: the cascade so far, the store and the workers."""

import dataclasses
import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from mkframe.ops.boxes import Detections
from mkframe.pipeline.cascade import Cascade, TrainedStep
from mkframe.runtime.cache import Cache, Entry
from mkframe.runtime.workers import Workers, batches
from mkframe.training.batch import Batch, TrainingImage


@dataclass(frozen=True)
class Workshop:
    cascade: Cascade
    store: Cache
    workers: Workers
    base_key: str
    """What all results depend on: the engine's source, the seed, whether images are enlarged."""
    seed: int
    given: Mapping[TrainingImage, Detections] = field(default_factory=dict)
    """The boxes that a cascade without a proposer starts from."""

    def with_step(self, step: TrainedStep) -> "Workshop":
        return self.with_cascade(steps=(*self.cascade.steps, step))

    def with_cascade(self, **changes: Any) -> "Workshop":
        return dataclasses.replace(self, cascade=dataclasses.replace(self.cascade, **changes))

    def batches(self, pictures: Sequence[TrainingImage]) -> list[Batch]:
        return [
            Batch(group, self.cascade, self.store, [self.given[x] for x in group if self.given])
            for group in batches(pictures)
        ]

    def detect(self, title: str, groups: Sequence[Batch]) -> list[Entry]:
        """See that the batches' detections after the last step are stored, and say where."""
        entries = [batch.entry(len(self.cascade.steps)) for batch in groups]
        tasks = [
            functools.partial(_store_detections, batch)
            for batch, entry in zip(groups, entries, strict=True)
            if not entry.is_whole()
        ]
        self.workers.run(title, tasks)
        return entries


def _store_detections(batch: Batch) -> None:
    batch.detections()
