"""A class's working set: pooled regions, which each round adds to, fits and thins."""

import functools
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from mkframe.data.annotations import Object
from mkframe.learning.packing import Packed
from mkframe.ops.arrays import Floats, Mask
from mkframe.pipeline.contracts.training import Training
from mkframe.runtime.accounting import attributed_to
from mkframe.runtime.cache import Entry
from mkframe.runtime.statefile import State, size_of, storable
from mkframe.training.batch import Batch
from mkframe.training.images import TrainingImage

if TYPE_CHECKING:
    from mkframe.training.classifier import PerClassClassifier


@dataclass(frozen=True)
class Regions:
    """What one class is fitted to: for each block the regions' histograms, and their labels."""

    blocks: Sequence[Packed]
    positive: Mask
    seed: int = 0
    """The recipe's."""
    boxes: Floats | None = None
    """(n, 4): where each region lies in its image."""


@dataclass(frozen=True)
class Fit:
    """What a classifier has learned from `Regions`."""

    state: State
    support: Floats
    """How much each region matters, such as its α. Negatives at 0 leave the working set."""


class Region(NamedTuple):
    image: TrainingImage
    box: Sequence[float]
    positive: bool


type Chosen = dict[str, list[Region]]
"""Regions by class."""


def is_positive(item: Object, options: Training) -> bool:
    return not item.difficult and (options.truncated or not item.truncated)


@storable
@dataclass(frozen=True)
class WorkingSet:
    blocks: Sequence[Packed]
    positive: Mask
    places: Floats
    """(n, 6): each region's image by its `number`, whether that is mirrored, and the box."""

    @classmethod
    def join(cls, parts: Sequence[WorkingSet]) -> WorkingSet:
        blocks = [Packed.join(rows) for rows in zip(*(part.blocks for part in parts), strict=True)]
        positive = np.concatenate([part.positive for part in parts])
        return cls(blocks, positive, np.concatenate([part.places for part in parts]))

    def __getitem__(self, rows: Any) -> WorkingSet:
        return WorkingSet(
            [block[rows] for block in self.blocks], self.positive[rows], self.places[rows]
        )


def pool_regions(
    batch: Batch,
    classifier: PerClassClassifier,
    chosen: Sequence[Chosen],
    into: dict[str, Entry],
) -> None:
    """Pool each image's regions, and cache them class by class."""
    histograms = defaultdict(list)
    members: Chosen = defaultdict(list)
    for view, by_class in zip(batch.views(), chosen, strict=True):
        with attributed_to("pooling", view.name):
            for label, regions in by_class.items():
                boxes = np.array([region.box for region in regions])
                pooled = view.for_class(label).pool(
                    boxes, classifier.blocks, classifier.pooling_norm()
                )
                histograms[label].append(pooled)
                members[label] += regions
    for label, regions in members.items():
        with attributed_to("pooling", label):
            blocks = [
                Packed.of(np.concatenate(rows), rounded=classifier.round_histograms)
                for rows in zip(*histograms[label], strict=True)
            ]
        places = [(r.image.number, r.image.flipped, *r.box) for r in regions]
        positive = np.array([region.positive for region in regions])
        into[label].write(WorkingSet(blocks, positive, np.array(places)))


@dataclass(frozen=True)
class Fitting:
    """One class's fit to cached regions."""

    classifier: PerClassClassifier
    label: str
    parts: Sequence[Entry]
    seed: int

    @functools.cached_property
    def size(self) -> float:
        """The expected work, in no unit: Gram matrices grow with the square of the regions."""
        return sum(size_of(part.path) for part in self.parts) ** 2

    def round(self, previous: Entry | None, keep: int, kept: Entry) -> State:
        """Fit, and cache the regions that the next round needs most."""
        regions = self._regions()
        given = Regions(regions.blocks, regions.positive, self.seed, regions.places[:, 2:])
        with attributed_to(f"{self.classifier.title}, fitting", f"the class '{self.label}'"):
            fit = self.classifier.fit(given, previous.read() if previous else None)
        need = np.where(regions.positive, np.inf, fit.support)
        needed = np.argsort(-need, kind="stable")[: min(keep, np.count_nonzero(need))]
        kept.write(regions[np.sort(needed)])
        return fit.state

    def _regions(self) -> WorkingSet:
        """A region that was mined twice counts once."""
        regions = WorkingSet.join([part.read() for part in self.parts])
        return regions[np.sort(np.unique(regions.places, return_index=True, axis=0)[1])]
