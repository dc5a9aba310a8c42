"""The order of the training images, and their subsets."""

from collections.abc import Sequence

from mkframe.data.subsets import stratified_parts
from mkframe.runtime.cache import key_of
from mkframe.training.batch import TrainingImage


def shuffled(pictures: Sequence[TrainingImage], seed: int) -> list[TrainingImage]:
    """An order fixed by the images' content, whatever their names or their order in a list."""
    return sorted(pictures, key=lambda picture: key_of(seed, picture.record.digest))


def balanced_subsets(pictures: Sequence[TrainingImage], count: int) -> list[list[TrainingImage]]:
    """Up to `count` subsets with like shares of every class. Each keeps the images' order."""
    parts = stratified_parts([picture.record for picture in pictures], [1] * count)
    return [
        [picture for picture, part in zip(pictures, parts, strict=True) if part == number]
        for number in sorted(set(parts))
    ]
