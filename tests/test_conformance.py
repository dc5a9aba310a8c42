import numpy as np
import pytest

from mkframe.api import (
    Channel,
    Convolutional,
    DataSet,
    DenseMap,
    Kernel,
    Proposer,
    Rescorer,
    ScoredBoxes,
)
from mkframe.pipeline.contracts.registry import Registry
from mkframe.pipeline.contracts.steps import Step
from mkframe.testing import check

WORDS = {"use": "phow-gray", "words": 20, "samples": 2000}
SMALL = {"words": 20, "samples": 2000, "steps": 20, "negatives": 60, "mined_images": 8}
OWN_CHANNELS = {
    "anchor-boxes": ["hog", "color-names"],
    "box-regression": ["hog"],
    "jumping-window": [{"use": "sparse-words", "words": 20, "samples": 2000}],
}
BUILT_INS = [
    item.component
    for item in Registry().registered
    if item.plugin.startswith("builtin") and not issubclass(item.component, DataSet)
]


@pytest.mark.parametrize("kind", BUILT_INS, ids=lambda kind: kind.name)
def test_a_built_in_keeps_its_contract(kind):
    fields = kind.model_fields
    options = {k: v for k, v in SMALL.items() if k in fields and type(fields[k].default) is int}
    options |= {"steps": 5} if issubclass(kind, Convolutional) else {}
    if issubclass(kind, Step) and fields["channels"].default != ():
        options["channels"] = OWN_CHANNELS.get(kind.name, [WORDS, "phog180"])
    check(kind, **options)


class Noise(Channel):
    """Not the same twice."""

    name = "noise"

    def extract(self, image, state):
        return DenseMap(np.random.default_rng().random((*image.shape[:2], 1)), 1)


class Transposed(Noise):
    """Rows for columns."""

    def extract(self, image, state):
        return DenseMap(image.transpose(1, 0, 2), 1)


class Negative(Noise):
    """Negative without saying so."""

    def extract(self, image, state):
        return DenseMap(image - 128.0, 1)


class Difference(Kernel):
    """No kernel."""

    name = "difference"

    def g(self, x, y):
        return np.abs(x - y)


class Outside(Proposer):
    """Width and height for the far corner."""

    name = "outside"

    def propose(self, view, classes, keep, state):
        return dict.fromkeys(classes, ScoredBoxes([(50, 50, 20, 20)], [1]))


class Centred(Rescorer):
    """Divides by a spread that may be 0."""

    name = "centred"

    def rescore(self, view, detections, state):
        return {x: ScoredBoxes(d.boxes, d.scores * np.nan) for x, d in detections.items()}


class Greedy(DataSet):
    """Claims every path."""

    name = "greedy"

    def splits(self):
        return ["train"]

    def read(self):
        raise NotImplementedError


@pytest.mark.parametrize(
    ("kind", "expected"),
    [
        (Noise, "the same map"),
        (Transposed, "cells tile the image"),
        (Negative, "signed"),
        (Difference, "positive semi-definite"),
        (Outside, "x1, y1, x2, y2"),
        (Centred, "finite scores"),
        (Greedy, "no splits"),
    ],
)
def test_a_breach_is_named(kind, expected):
    with pytest.raises(AssertionError, match=expected):
        check(kind, **({"channels": ["hog"]} if issubclass(kind, Step) else {}))
