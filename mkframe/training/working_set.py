"""A class's working set: pooled regions, which each round adds to, fits and thins."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from mkframe.learning.packing import Packed
from mkframe.ops.arrays import Floats, Mask
from mkframe.pipeline.contracts.steps import Classifier, Fit, Regions
from mkframe.runtime.accounting import attributed_to
from mkframe.runtime.cache import Entry
from mkframe.runtime.statefile import State, storable
from mkframe.training.batch import Batch
from mkframe.training.mining import Region


@storable
@dataclass(frozen=True)
class WorkingSet:
    blocks: Sequence[Packed]
    positive: Mask
    places: Floats
    """(n, 6): each region's image by its `number`, whether that is mirrored, and the box."""

    @classmethod
    def join(cls, parts: Sequence["WorkingSet"]) -> "WorkingSet":
        blocks = [Packed.join(rows) for rows in zip(*(part.blocks for part in parts), strict=True)]
        positive = np.concatenate([part.positive for part in parts])
        return cls(blocks, positive, np.concatenate([part.places for part in parts]))

    def __getitem__(self, rows: Any) -> "WorkingSet":
        return WorkingSet(
            [block[rows] for block in self.blocks], self.positive[rows], self.places[rows]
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
        with attributed_to("pooling", view.name):
            for label, regions in by_class.items():
                boxes = np.array([region.box for region in regions])
                pooled = view.for_class(label).pool(
                    boxes, classifier.blocks, classifier.kernel.norm
                )
                histograms[label].append(pooled)
                members[label] += regions
    for label, regions in members.items():
        with attributed_to("pooling", label):
            blocks = [
                Packed.of(np.concatenate(rows), rounded=classifier.round_histograms)
                for rows in zip(*histograms[label], strict=True)
            ]
        places = [(r.picture.number, r.picture.flipped, *r.box) for r in regions]
        positive = np.array([region.positive for region in regions])
        into[label].write(WorkingSet(blocks, positive, np.array(places)))


@dataclass(frozen=True)
class Fitting:
    """One class's fit to stored regions."""

    classifier: Classifier
    title: str
    label: str
    parts: Sequence[Entry]
    previous: Entry | None

    def round(self, keep: int, kept: Entry) -> State:
        """Fit, and store the regions that the next round needs most."""
        regions = self._regions()
        fit = self._fit(regions)
        need = np.where(regions.positive, np.inf, fit.support)
        needed = np.argsort(-need, kind="stable")[: min(keep, np.count_nonzero(need))]
        kept.write(regions[np.sort(needed)])
        return fit.state

    def last_round(self, used: Entry) -> State:
        """Fit, and store where the regions lie."""
        regions = self._regions()
        used.write(WorkingSet([], regions.positive, regions.places))
        return self._fit(regions).state

    def without(self, images: Sequence[int]) -> State:
        """Fit as if these images were not there. A class that cannot spare them stays as it is."""
        regions = self._regions()
        regions = regions[~np.isin(regions.places[:, 0], images)]
        if self.previous and len(set(regions.positive)) < 2:
            return self.previous.read()
        return self._fit(regions).state

    def _regions(self) -> WorkingSet:
        """A region that was mined twice counts once."""
        regions = WorkingSet.join([part.read() for part in self.parts])
        return regions[np.sort(np.unique(regions.places, return_index=True, axis=0)[1])]

    def _fit(self, regions: WorkingSet) -> Fit:
        previous = self.previous.read() if self.previous else None
        with attributed_to(f"{self.title}, fitting", f"the class '{self.label}'"):
            return self.classifier.fit(Regions(regions.blocks, regions.positive), previous)
