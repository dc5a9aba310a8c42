"""Decides from the training objects whether their mirror images are examples of the same class.

They are not for arrows, letters or left and right shoes. Each object is cut out and described by
its oriented gradients, as it is and mirrored, and the classes are compared by their means.
"""

import functools
import logging
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence

import cv2
import numpy as np

from mkframe.data.annotations import Record
from mkframe.data.images import Scaling
from mkframe.ops.arrays import Array, Floats, as_float32
from mkframe.runtime.cache import Cache
from mkframe.runtime.fingerprint import source_digest
from mkframe.runtime.workers import Workers, batches
from mkframe.training.images import TrainingImage, labelled_key, shuffled

log = logging.getLogger(__name__)

OBJECTS_PER_CLASS = 40
OBJECTS_PER_IMAGE = 6
"""Of one class."""
FEWEST_OBJECTS = 3
SIDE, CELLS, ORIENTATIONS = 32, 4, 8
SURE = 3.0
"""A mean that is this many standard errors from 0 is not chance."""
UNLIKE = 4.0
"""Mirror images are unlike a class if their squared distance from its mean is this many times its
objects'. Light from one side gives less."""
ARRIVED = 0.8
"""Mirroring takes a class to another if that one's mean explains this share of the change."""
_SCALING = Scaling(640)


def may_mirror(
    records: Sequence[Record], classes: Collection[str], cache: Cache, workers: Workers
) -> bool:
    images = _sampled(shuffled([TrainingImage(x, _SCALING) for x in records], 0), classes)

    def find() -> list[str]:
        tasks = [functools.partial(_described, group, classes) for group in batches(images)]
        rows = defaultdict(list)
        for part in workers.stream("Comparing objects with their mirror images", tasks):
            for label, pair in part:
                rows[label].append(pair)
        return handed_classes({label: np.array(own) for label, own in rows.items()})

    entry = cache.entry(source_digest(__name__), sorted(classes), labelled_key(images))
    if handed := entry.read_or(find):
        log.info("Not learning from mirror images, which do not look like '%s'.", handed[0])
    return not handed


def handed_classes(descriptors: Mapping[str, Floats]) -> list[str]:
    """The classes that mirroring changes, from each one's (objects, 2, length) descriptors.

    Either two classes' mirror images pass for each other, or a class's objects all point one way,
    so that a mirror image is unlike any of them.
    """
    known = {label: own for label, own in descriptors.items() if len(own) >= FEWEST_OBJECTS}
    means = {label: own[:, 0].mean(axis=0) for label, own in known.items()}
    taken_for, one_way = set(), set()
    for label, own in known.items():
        # Each object is compared with the mean of the others of its class.
        others = (own[:, 0].sum(axis=0) - own[:, 0]) / (len(own) - 1)
        to_own = np.square(own - others[:, None]).sum(axis=2)
        if _is_positive(to_own[:, 1] - UNLIKE * to_own[:, 0]):
            one_way.add(label)
        moved = to_own[:, 1] - to_own[:, 0]
        for other in known.keys() - {label}:
            margins = np.square(own - means[other]).sum(axis=2) - to_own
            arrives = -margins[:, 1].mean() > ARRIVED * moved.mean()
            if arrives and _is_positive(margins[:, 0]) and _is_positive(-margins[:, 1]):
                taken_for.add((label, other))
    return sorted(one_way | {label for label, other in taken_for if (other, label) in taken_for})


def _is_positive(values: Floats) -> bool:
    return bool(values.mean() > SURE * values.std(ddof=1) / len(values) ** 0.5 + 1e-6)


def _sampled(images: Sequence[TrainingImage], classes: Collection[str]) -> list[TrainingImage]:
    """Enough images for each class's objects."""
    chosen, counts = [], Counter[str]()
    for image in images:
        own = Counter(x.label for x in image.record.objects or () if x.label in classes)
        if any(counts[label] < OBJECTS_PER_CLASS for label in own):
            counts.update({label: min(count, OBJECTS_PER_IMAGE) for label, count in own.items()})
            chosen.append(image)
    return chosen


def _described(
    images: Sequence[TrainingImage], classes: Collection[str]
) -> list[tuple[str, Floats]]:
    """Each object's class, and (2, length) descriptors: its own and its mirror image's."""
    rows = []
    for image in images:
        pixels, counts = image.pixels(), Counter[str]()
        for item in (x for x in image.objects if x.label in classes and not x.difficult):
            x1, y1, x2, y2 = (max(round(value), 0) for value in item.box)
            counts[item.label] += 1
            if counts[item.label] <= OBJECTS_PER_IMAGE and pixels[y1:y2, x1:x2].size:
                crop = cv2.resize(pixels[y1:y2, x1:x2], (SIDE, SIDE), interpolation=cv2.INTER_AREA)
                rows.append((item.label, np.stack([_gradients(x) for x in (crop, crop[:, ::-1])])))
    return rows


def _gradients(crop: Array) -> Floats:
    """A histogram of unsigned orientations in each cell, of unit length in all."""
    down, across = as_float32(np.gradient(as_float32(crop), axis=(0, 1)))
    angles = np.arange(ORIENTATIONS) * np.pi / ORIENTATIONS
    energy = np.square(across[..., None] * np.cos(angles) + down[..., None] * np.sin(angles))
    energy = energy.sum(axis=2)  # over the colours
    tuned = np.maximum(energy - energy.mean(axis=2, keepdims=True), 0)
    cells = np.sqrt(tuned).reshape(CELLS, SIDE // CELLS, CELLS, SIDE // CELLS, -1).sum(axis=(1, 3))
    return as_float32(np.sqrt(cells / max(cells.sum(), 1e-9)).ravel())
