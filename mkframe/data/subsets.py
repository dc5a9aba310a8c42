"""Splits images into parts with like shares of every class (Sec. 4.2), and whole groups."""

import dataclasses
from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np

from mkframe.data.annotations import Record
from mkframe.ops.arrays import Ints

LARGEST_GROUP = 0.8
"""The share of the images past which a group, such as one long video, leaves too few to test on."""


type Link = tuple[float, str, str]
"""The likeness of two near-duplicates, and their digests."""


def grouped(records: Sequence[Record], links: Iterable[Link]) -> tuple[Record, ...]:
    """The records with their `group`.

    A group that holds nearly all of them is cut into fifths, at its weakest links.
    """
    digests = {record.digest for record in records}
    links = sorted((link for link in links if digests.issuperset(link[1:])), reverse=True)
    groups = _connected(digests, links, len(digests))
    ((largest, size),) = Counter(groups.values()).most_common(1)
    if size > LARGEST_GROUP * len(digests):
        pieces = _connected(digests, links, round((1 - LARGEST_GROUP) * len(digests)))
        groups = {x: pieces[x] if group == largest else group for x, group in groups.items()}
    return tuple(dataclasses.replace(x, group=groups[x.digest]) for x in records)


def _connected(digests: Iterable[str], links: Iterable[Link], most: int) -> dict[str, str]:
    """Each digest's group, of at most `most`, by Kruskal's algorithm."""
    members = {digest: [digest] for digest in digests}
    for _, a, b in links:
        small, large = sorted((members[a], members[b]), key=len)
        if small is not large and len(small) + len(large) <= most:
            large += small
            members |= dict.fromkeys(small, large)
    return {digest: group[0] for digest, group in members.items()}


def group_numbers(records: Sequence[Record]) -> Ints:
    """Each image's group, numbered from 0 in the order in which they come."""
    numbers: dict[str | int, int] = {}
    keys = (record.group or record.digest or place for place, record in enumerate(records))
    return np.array([numbers.setdefault(key, len(numbers)) for key in keys], np.intp)


def stratified_parts(records: Sequence[Record], shares: Sequence[float]) -> list[int]:
    """Each image's part. Groups are dealt out whole, by their rarest class."""
    labels = [{item.label for item in record.objects or ()} for record in records]
    images_with = Counter(label for present in labels for label in present)
    rarest = [min(((images_with[x], x) for x in present), default=(0, "")) for present in labels]
    groups = group_numbers(records).tolist()
    members = Counter(groups)
    order = dict.fromkeys(groups[x] for x in sorted(range(len(records)), key=rarest.__getitem__))
    # Large groups go first, so that the small ones can even the parts out.
    large = max(1, len(records) * min(shares) / sum(shares) / 2)
    part_of: dict[int, int] = {}
    sizes = [0] * len(shares)
    for group in sorted(order, key=lambda x: -max(members[x], large)):
        parts = list(range(len(shares)))
        if len(records) > len(shares) and sizes.count(0) == len(order) - len(part_of):
            parts = [x for x in parts if not sizes[x]]  # none stays empty
        part_of[group] = min(parts, key=lambda x: (sizes[x] + members[group] / 2) / shares[x])
        sizes[part_of[group]] += members[group]
    return [part_of[group] for group in groups]
