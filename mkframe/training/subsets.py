"""Splits the training images into parts with like shares of every class (Sec. 4.2)."""

from collections import Counter
from collections.abc import Sequence

from mkframe.training.batch import Picture
from mkframe.work.store import key_of


def shuffled(pictures: Sequence[Picture], seed: int) -> list[Picture]:
    """An order fixed by the images' content, whatever their names or their order in a list."""
    return sorted(pictures, key=lambda picture: key_of(seed, picture.record.digest))


def balanced_subsets(pictures: Sequence[Picture], shares: Sequence[float]) -> list[list[Picture]]:
    """Deal out the images, grouped by their rarest class. Each subset keeps their order."""
    labels = [{item.label for item in picture.record.objects or ()} for picture in pictures]
    images_with = Counter(label for present in labels for label in present)
    rarest = [min(((images_with[x], x) for x in present), default=(0, "")) for present in labels]
    subsets: list[list[int]] = [[] for _ in shares]
    for index in sorted(range(len(pictures)), key=rarest.__getitem__):
        emptiest = min(range(len(shares)), key=lambda i: len(subsets[i]) / shares[i])
        subsets[emptiest].append(index)
    return [[pictures[index] for index in sorted(subset)] for subset in subsets]
