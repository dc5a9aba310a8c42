"""The order of the training images, and their subsets."""

from collections.abc import Sequence

from mkframe.data.subsets import deal
from mkframe.training.batch import Picture
from mkframe.work.store import key_of


def shuffled(pictures: Sequence[Picture], seed: int) -> list[Picture]:
    """An order fixed by the images' content, whatever their names or their order in a list."""
    return sorted(pictures, key=lambda picture: key_of(seed, picture.record.digest))


def balanced_subsets(pictures: Sequence[Picture], count: int) -> list[list[Picture]]:
    """Up to `count` subsets with like shares of every class. Each keeps the images' order."""
    parts = deal([picture.record for picture in pictures], [1] * count)
    return [
        [picture for picture, part in zip(pictures, parts, strict=True) if part == number]
        for number in sorted(set(parts))
    ]
