"""The contract of a feature channel, and a base class for those that quantise descriptors."""

from abc import abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from pydantic import Field, PositiveInt

from mkframe.data.annotations import Object, boxes_of
from mkframe.errors import MkframeError
from mkframe.ops.arrays import Floats, Ints, Pixels, as_float32
from mkframe.ops.boxes import contains
from mkframe.ops.maps import MAX_WORDS, FeatureMap, Grid, Words
from mkframe.ops.vocabulary import Vocabulary
from mkframe.pipeline.contracts.component import Component
from mkframe.runtime.statefile import State


class Channel(Component):
    """Learns what it needs from training images, then turns an image into a feature map."""

    kind = "channel"
    signed: ClassVar[bool] = False
    """Whether its maps can hold negative values, which histogram kernels cannot compare."""
    is_local: ClassVar[bool] = True
    """Whether each cell depends only on the pixels near it. If not, the tiles of a large image
    keep to the size of the training images."""

    @abstractmethod
    def extract(self, image: Pixels, state: State) -> FeatureMap: ...

    def images_to_sample(self) -> int:
        """On how many training images `sample` is called."""
        return 0

    def sample(
        self, image: Pixels, objects: Sequence[Object], images: int, rng: np.random.Generator
    ) -> State:
        """What `learn` needs of one image, out of `images` that are sampled."""
        return {}

    def learn(self, samples: Sequence[State], rng: np.random.Generator) -> State:
        return {}

    def folds_words(self) -> bool:
        """Whether each class pools its own merged words, given by `fold`."""
        return False

    def fold(self, inside: Floats, outside: Floats) -> Ints:
        """Each word's new number, from how often it occurs in one class's boxes and elsewhere."""
        return np.arange(len(inside))


@dataclass(frozen=True)
class Descriptors:
    """(n, length) descriptors, at (n, 2) points given as x, y, or at the points of a grid."""

    values: Floats
    at: Grid | Floats
    scales: Floats | None = None

    @property
    def points(self) -> Floats:
        return self.at.points if isinstance(self.at, Grid) else np.asarray(self.at)


class DescriptorChannel(Channel):
    """Write `describe`, and get a vocabulary and a map of words."""

    exact_options: ClassVar = {"dimensions": None}

    words: int = Field(default=300, ge=2, le=MAX_WORDS)
    """The size of the vocabulary."""
    dimensions: PositiveInt | None = None
    """Learn and look up words in this many principal components of the descriptor."""
    samples: PositiveInt = 60_000
    """The number of descriptors from which the vocabulary is learned."""
    sampled_images: PositiveInt = 120
    """The number of training images from which they are drawn."""
    sample_objects_only: bool = False
    """Draw them from inside the objects' boxes."""

    @abstractmethod
    def describe(self, image: Pixels) -> Iterable[Descriptors]:
        """Yield the image's descriptors: all at once, or in parts, such as one for each size.

        Parts on a grid must share it.
        """

    def images_to_sample(self) -> int:
        return self.sampled_images

    def sample(
        self, image: Pixels, objects: Sequence[Object], images: int, rng: np.random.Generator
    ) -> State:
        share = -(-self.samples // images)
        drawn, priorities = [], []
        for part in self.describe(image):
            priority = rng.random(len(part.values))
            if self.sample_objects_only:  # points outside are drawn only to fill the share
                priority += ~contains(boxes_of(objects), part.points).any(axis=0)
            first = np.argsort(priority)[:share]
            drawn.append(as_float32(part.values[first]))
            priorities.append(priority[first])
        if not drawn:
            return {}
        return {
            "descriptors": np.concatenate(drawn)[np.argsort(np.concatenate(priorities))[:share]]
        }

    def learn(self, samples: Sequence[State], rng: np.random.Generator) -> State:
        parts = [sample["descriptors"] for sample in samples if sample]
        if not sum(map(len, parts)):
            raise MkframeError(
                f"{self.name} found nothing to describe in the training images. Check that they "
                "are not blank, or leave this channel out."
            )
        descriptors = np.concatenate(parts)
        if not np.isfinite(descriptors).all():
            raise ValueError("the descriptors have non-finite values")
        return {"vocabulary": Vocabulary.learn(descriptors, self.words, self.dimensions, rng)}

    def extract(self, image: Pixels, state: State) -> FeatureMap:
        vocabulary: Vocabulary = state["vocabulary"]
        words: list[Ints] = [np.empty(0, np.uint16)]
        points: list[Floats] = [np.empty((0, 2), np.float32)]
        scales: list[Floats] = [np.empty(0, np.float32)]
        grids = set()
        for part in self.describe(image):
            words.append(vocabulary.nearest(part.values))
            if isinstance(part.at, Grid):
                grids.add(part.at)
            else:
                points.append(part.at)
            if part.scales is not None:
                scales.append(part.scales)
        if len(grids) + (len(points) > 1) > 1:
            raise ValueError("descriptors must all lie on one grid, or all be given by points")
        return Words(
            np.concatenate(words),
            len(vocabulary),
            grids.pop() if grids else np.concatenate(points),
            np.concatenate(scales) if len(scales) > 1 else None,
        )
