"""A class's working set: pooled regions, which each round adds to, fits and thins."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from mkframe.arrays import Ints, Mask
from mkframe.learning.packing import Packed
from mkframe.plugin.steps import Classifier, Regions
from mkframe.training.batch import Batch
from mkframe.training.mining import Region
from mkframe.work.accounting import charged_to
from mkframe.work.statefile import State, storable
from mkframe.work.store import Entry, key_of


@storable
@dataclass(frozen=True)
class WorkingSet:
    blocks: Sequence[Packed]
    positive: Mask
    ids: Ints
    """Tells regions apart, so that one that is mined again is not added twice."""

    @classmethod
    def join(cls, parts: Sequence["WorkingSet"]) -> "WorkingSet":
        blocks = [Packed.join(rows) for rows in zip(*(part.blocks for part in parts), strict=True)]
        positive = np.concatenate([part.positive for part in parts])
        return cls(blocks, positive, np.concatenate([part.ids for part in parts]))

    def __getitem__(self, rows: Any) -> "WorkingSet":
        return WorkingSet(
            [block[rows] for block in self.blocks], self.positive[rows], self.ids[rows]
        )


def pool_regions(
    batch: Batch,
    classifier: Classifier,
    chosen: Sequence[dict[str, list[Region]]],
    into: dict[str, Entry],
) -> None:
    """Pool each image's regions, and store them class by class."""
    histograms = defaultdict(list)
    members: dict[str, list[Region]] = defaultdict(list)
    for view, by_class in zip(batch.views(), chosen, strict=True):
        with charged_to("pooling", view.name):
            for label, regions in by_class.items():
                boxes = np.array([region.box for region in regions])
                pooled = view.for_class(label).pool(
                    boxes, classifier.blocks, classifier.kernel.norm
                )
                histograms[label].append(pooled)
                members[label] += regions
    for label, regions in members.items():
        with charged_to("pooling", label):
            blocks = [
                Packed.of(np.concatenate(rows), rounded=classifier.round_histograms)
                for rows in zip(*histograms[label], strict=True)
            ]
        ids = [int(key_of(region.picture.key, region.box)[:15], 16) for region in regions]
        positive = np.array([region.positive for region in regions])
        into[label].write(WorkingSet(blocks, positive, np.array(ids)))


@dataclass(frozen=True)
class Fitting:
    """One class's fit in one round."""

    classifier: Classifier
    title: str
    label: str
    parts: Sequence[Entry]
    """What the last round kept, and the new regions."""
    previous: Entry | None
    keep: int
    kept: Entry

    def __call__(self) -> State:
        regions = WorkingSet.join([part.read() for part in self.parts])
        regions = regions[np.sort(np.unique(regions.ids, return_index=True)[1])]
        previous = self.previous.read() if self.previous else None
        with charged_to(f"{self.title}, fitting", f"the class '{self.label}'"):
            fit = self.classifier.fit(Regions(regions.blocks, regions.positive), previous)
            need = np.where(regions.positive, np.inf, fit.support)
        needed = np.argsort(-need, kind="stable")[: min(self.keep, np.count_nonzero(need))]
        self.kept.write(regions[np.sort(needed)])
        return fit.state
