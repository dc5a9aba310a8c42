"""A lattice that says in constant time which boxes are near-duplicates.

A box is an interval across the image and one down it. Each is rounded to the nearest of a few
hundred intervals, and boxes that round alike are one. Long intervals are told apart more finely,
since there are few of them to choose from.
"""

import numpy as np

from mkframe.api import Ints

STEPS = 255
"""An interval's ends are first rounded to this many steps of the image's side."""
LENGTH_RATIO = 1.26
SHIFT = 0.135
"""Between neighbours, at full length: the ratio of lengths, and the shift as a share of one."""
COARSENING = 0.2
SHORTEST = 0.025
MOST_INTERVALS = 2000


def interval_table() -> Ints:
    """[start, end], in steps, gives the number of the nearest interval."""
    starts: list[float] = []
    ends: list[float] = []
    length = 1.0
    while length > SHORTEST:
        coarseness = length**-COARSENING
        count = int(np.ceil((1 - length) / (SHIFT * coarseness * length))) + 1
        starts += np.linspace(0, 1 - length, count).tolist()
        ends += np.linspace(length, 1, count).tolist()
        length /= LENGTH_RATIO**coarseness
    end = np.linspace(0, 1, STEPS + 1)[:, None]
    rows = []
    for start in end[:, 0]:
        shared = np.minimum(end, ends) - np.maximum(start, starts)
        rows.append((shared / (np.maximum(end, ends) - np.minimum(start, starts))).argmax(axis=1))
    return np.array(rows, np.uint16)
