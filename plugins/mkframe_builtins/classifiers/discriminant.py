"""A linear discriminant that tells the classes apart, for the box head's use with few images.

A network that has seen three objects of a class separates them by whatever differs most, such as
the background. The discriminant first whitens the features, so that what varies between augmented
copies of one object counts little. It has a closed form (Hariharan et al., 2012).
"""

import numpy as np

from mkframe.api import Floats, Ints
from mkframe.ops import as_float32

RIDGE = 0.15
"""Added to the features' second moments, in units of their mean square."""
SHARPNESS = 6.0
"""How far the logit of a box that is unlike a class lies below that of its objects."""


def fit(features: Floats, numbers: Ints, classes: int) -> Floats:
    """(depth, classes) weights, from (n, depth) features and each one's class."""
    unit, members = _of_unit_length(features), np.eye(classes)[numbers]
    means = unit.T @ members / np.maximum(members.sum(axis=0), 1)
    moments = unit.T @ unit / max(len(unit), 1) + np.eye(len(means)) * RIDGE / len(means)
    weights = np.linalg.solve(moments, means)
    own = (weights * means).sum() / max(len(set(numbers.tolist())), 1)
    return as_float32(weights / max(own, 1e-9))


def logits(features: Floats, weights: Floats) -> Floats:
    """(n, classes). A training object has about 0 for its own class."""
    return SHARPNESS * (_of_unit_length(features) @ weights - 1)


def _of_unit_length(features: Floats) -> Floats:
    return features / np.maximum(np.linalg.norm(features, axis=1, keepdims=True), 1e-6)
