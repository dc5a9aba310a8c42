"""Which classes an image holds, judged from the whole of it (Harzallah, Jurie and Schmid, 2009).

It needs no detections, so it learns from all training images. It is a kernel ridge regression,
because that gives each image's score as if it had been left out, at no further cost.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from mkframe.api import Floats, Kernel, Mask, Packed, State, TrainingSet, View
from mkframe.ops import as_float32

RIDGE = 0.1
MOST_IMAGES = 5000


def learn_presence(
    kernel: Kernel, training: TrainingSet, pool: Callable[[View], Any], asked: Sequence[Packed]
) -> tuple[State, list[Floats]]:
    """The state, and chances for some of the images that owe nothing to their own labels."""
    objects = training.objects[:MOST_IMAGES]
    images = Packed.join(list(training.map_images(pool, images=range(len(objects)))))
    present = [np.isin(training.classes, [item.label for item in own]) for own in objects]
    state, left_out = fit_presence(kernel, images, np.array(present))
    rows = {hash(codes.tobytes()): row for row, codes in enumerate(images.codes)}

    def chances(image: Packed) -> Floats:
        row = rows.get(hash(image.codes.tobytes()))
        return presence(kernel, image, state)[0] if row is None else left_out[row]

    return state, list(map(chances, asked))


def fit_presence(kernel: Kernel, images: Packed, present: Mask) -> tuple[State, Floats]:
    """From (images, classes) labels: the state, and each image's chances when it is left out."""
    from scipy.linalg import cho_factor, cho_solve, lapack

    gram = np.empty((len(images), len(images)), np.float32)
    scale = kernel.gram(images, gram)
    unit = float(np.diagonal(gram).mean()) or 1.0
    gram += unit  # a constant feature, for the bias
    gram[np.diag_indices(len(gram))] += RIDGE * unit
    factor = cho_factor(gram.T, overwrite_a=True)
    coefficients = as_float32(cho_solve(factor, as_float32(present)))
    inverse, _ = lapack.spotri(*factor, overwrite_c=True)
    state = {
        "images": images.tiled(),
        "scale": scale,
        "coefficients": coefficients,
        "bias": unit * coefficients.sum(axis=0),
    }
    return state, present - coefficients / np.diagonal(inverse)[:, None]


def presence(kernel: Kernel, images: Packed, state: State) -> Floats:
    """(images, classes) chances. They may stray a little beyond 0 and 1."""
    values = kernel.matrix(images.values(), state["images"], state["scale"])
    return values @ state["coefficients"] + state["bias"]
