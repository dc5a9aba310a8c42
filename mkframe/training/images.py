"""A data set's images as training sees them: scaled, perhaps mirrored, shuffled and in subsets."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from mkframe.data.annotations import Object, Record, boxes_of
from mkframe.data.images import Scaling, read_image
from mkframe.data.subsets import stratified_parts
from mkframe.ops.arrays import Pixels
from mkframe.ops.boxes import mirrored, rescaled
from mkframe.runtime.accounting import attributed_to
from mkframe.runtime.cache import key_of, seeded_rng
from mkframe.training.augmentation import Augmentation


@dataclass(frozen=True)
class TrainingImage:
    """An image of a data set, at the working size and perhaps mirrored or augmented."""

    record: Record
    scaling: Scaling
    flipped: bool = False
    pseudo_labels: tuple[Object, ...] = field(default=(), compare=False)
    """Objects that a first model has found in a partly labelled image."""
    copy: int = 0
    """Which of its augmented copies this is, from 1."""

    @property
    def original_size(self) -> tuple[int, int]:
        assert self.record.size is not None  # `repaired` has measured the image
        return self.record.size

    @property
    def size(self) -> tuple[int, int]:
        return self.scaling.working_size(self.original_size)

    @property
    def key(self) -> tuple[str, int, bool]:
        """What its pixels depend on, but for `enlarge`, which the runner's key holds."""
        content = f"{self.record.digest}-{self.copy}" if self.copy else self.record.digest
        return content, self.scaling.long_side, self.flipped

    @property
    def number(self) -> int:
        """Stands for the image's content in an array of floats."""
        return int(self.record.digest[:13], 16)

    @property
    def objects(self) -> tuple[Object, ...]:
        objects = (*(self.record.objects or ()), *self.pseudo_labels)
        boxes = rescaled(boxes_of(objects), self.original_size, self.size)
        if self.flipped:
            boxes = mirrored(boxes, self.size[0])
        placed = [o._replace(box=tuple(b)) for o, b in zip(objects, boxes.tolist(), strict=True)]
        return self._augmentation.objects(placed) if self.copy else tuple(placed)

    def mirror(self) -> TrainingImage:
        return dataclasses.replace(self, flipped=True)

    def copies(self, count: int, *, flip: bool) -> list[TrainingImage]:
        """Augmented ones. With `flip`, every other one is mirrored."""
        numbers = range(1, count + 1)
        return [dataclasses.replace(self, copy=x, flipped=flip and x % 2 == 1) for x in numbers]

    def pixels(self) -> Pixels:
        assert self.record.path is not None
        with attributed_to("decoding", self.record.id):
            image, _ = read_image(self.record.path, self.scaling)
        image = np.ascontiguousarray(image[:, ::-1]) if self.flipped else image
        return self._augmentation.pixels(image) if self.copy else image

    @property
    def _augmentation(self) -> Augmentation:
        return Augmentation.drawn(self.size, seeded_rng(self.key))


def labelled_key(images: Sequence[TrainingImage]) -> str:
    """What learning from these images depends on."""
    return key_of([(x.key, x.record.objects, x.record.partial, x.pseudo_labels) for x in images])


def shuffled(images: Sequence[TrainingImage], seed: int) -> list[TrainingImage]:
    """An order fixed by the images' content, whatever their names or their order in a list."""
    return sorted(images, key=lambda image: key_of(seed, image.record.digest))


def balanced_subsets(images: Sequence[TrainingImage], count: int) -> list[list[TrainingImage]]:
    """Up to `count` subsets with like shares of every class. Each keeps the images' order."""
    parts = stratified_parts([image.record for image in images], [1] * count)
    return [
        [image for image, part in zip(images, parts, strict=True) if part == number]
        for number in sorted(set(parts))
    ]


def extended_subsets(
    subsets: Sequence[Sequence[TrainingImage]], images: Sequence[TrainingImage]
) -> list[list[TrainingImage]]:
    """Each image stays in its subset. A new one joins its near-duplicates, or else the smallest."""
    known = {image.key: number for number, subset in enumerate(subsets) for image in subset}
    groups = {x.record.group: known[x.key] for x in images if x.key in known and x.record.group}
    extended: list[list[TrainingImage]] = [[] for _ in subsets]
    for image in sorted(images, key=lambda x: x.key not in known):
        smallest = min(range(len(subsets)), key=lambda number: len(extended[number]))
        joined = groups.setdefault(image.record.group or image.record.digest, smallest)
        extended[known.get(image.key, joined)].append(image)
    return extended if all(extended) else balanced_subsets(images, len(subsets))
