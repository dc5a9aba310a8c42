"""The view of an image that proposers, classifiers and rescorers all get."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from mkframe.ops.arrays import Floats, Ints
from mkframe.ops.maps import DenseMap, FeatureMap, Words
from mkframe.ops.pooling import Block, Integral, Norm, count_words, dense_counts

if TYPE_CHECKING:
    from mkframe.data.annotations import Object

LARGE_VOCABULARY = 1000


@dataclass(frozen=True)
class View:
    """An image at the working size. Its maps are computed or read when they are first used."""

    name: str
    size: tuple[int, int]
    """(width, height). All boxes that a component takes or gives are in these pixels."""
    source: Callable[[str], FeatureMap]
    objects: tuple[Object, ...] = ()
    """The ground truth, during learning only."""
    word_groups: Mapping[str, Mapping[str, Ints]] = field(default_factory=dict)
    """For the channels that merge their words: by class, the new number of each word."""
    label: str | None = None
    partial: bool = False
    """Whether some of its objects may be missing from `objects`."""
    _maps: dict[str, FeatureMap] = field(default_factory=dict, repr=False)
    _counts: dict[str, DenseMap] = field(default_factory=dict, repr=False)
    _shared_integrals: dict[str, Integral] = field(default_factory=dict, repr=False)
    _merged_integrals: dict[str, Integral] = field(default_factory=dict, repr=False)

    def for_class(self, label: str) -> View:
        """The same view, but pooling merges the words as this class has learned to."""
        return dataclasses.replace(self, label=label, _merged_integrals={})

    def map(self, channel: str) -> FeatureMap:
        if channel not in self._maps:
            self._maps[channel] = self.source(channel)
        return self._maps[channel]

    def words(self, channel: str) -> Words:
        """The map of a channel that must give words."""
        words = self.map(channel)
        if not isinstance(words, Words):
            raise TypeError(f"{channel} gives a dense map, where words are needed")
        return words

    def dense(self, channel: str) -> DenseMap:
        """The map of any channel as a dense one: words give their counts."""
        features = self.map(channel)
        if isinstance(features, DenseMap):
            return features
        if channel not in self._counts:
            self._counts[channel] = dense_counts(features, self.size[::-1])
        return self._counts[channel]

    def pooled_map(self, channel: str) -> FeatureMap:
        """The map as pooling sees it: with the words merged as the view's class has learned."""
        if self.label is None or channel not in self.word_groups:
            return self.map(channel)
        words, groups = self.words(channel), self.word_groups[channel][self.label]
        return dataclasses.replace(
            words, words=groups[words.words], vocabulary_size=int(groups.max()) + 1
        )

    def integral(self, channel: str) -> Integral:
        merged = self.label is not None and channel in self.word_groups
        integrals = self._merged_integrals if merged else self._shared_integrals
        if channel not in integrals:
            features = self.pooled_map(channel)
            integrals[channel] = (
                Integral.of_words(features, self.size[::-1])
                if isinstance(features, Words)
                else Integral.of_dense(features)
            )
        return integrals[channel]

    def pool(self, boxes: Floats, blocks: Sequence[Block], norm: Norm = "l1") -> list[Floats]:
        """For each block, the (n, bins) histograms of (n, 4) boxes."""
        boxes = np.asarray(boxes)
        return [self._pool(boxes, block, norm) for block in blocks]

    def _pool(self, boxes: Floats, block: Block, norm: Norm) -> Floats:
        words = self.map(block.channel)
        if (
            isinstance(words, Words)
            and words.vocabulary_size > LARGE_VOCABULARY
            and len(boxes) * block.level**2 < words.vocabulary_size / 4
            and not (self.label is not None and block.channel in self.word_groups)
        ):
            return count_words(words, self.size[::-1], boxes, block.level, norm)
        return self.integral(block.channel).pool(boxes, block.level, norm)
