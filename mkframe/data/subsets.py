"""Splits images into parts with like shares of every class (Sec. 4.2)."""

from collections import Counter
from collections.abc import Sequence

from mkframe.data.annotations import Record


def stratified_parts(records: Sequence[Record], shares: Sequence[float]) -> list[int]:
    """Each image's part. They are dealt out by their rarest class, and copies stay together."""
    labels = [{item.label for item in record.objects or ()} for record in records]
    images_with = Counter(label for present in labels for label in present)
    rarest = [min(((images_with[x], x) for x in present), default=(0, "")) for present in labels]
    contents = [record.digest or index for index, record in enumerate(records)]
    part_of: dict[str | int, int] = {}
    sizes = [0] * len(shares)
    for index in sorted(range(len(records)), key=rarest.__getitem__):
        emptiest = min(range(len(shares)), key=lambda i: (sizes[i] + 0.5) / shares[i])
        sizes[part_of.setdefault(contents[index], emptiest)] += 1
    return [part_of[content] for content in contents]
