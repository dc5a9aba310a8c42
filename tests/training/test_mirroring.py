import numpy as np

from mkframe.training.mirroring import handed_classes


def objects(rng, handedness, noise=1.0):
    """Descriptors whose first value mirroring negates."""
    plain = rng.normal(0, noise, (40, 8)) + np.eye(8)[0] * handedness
    return np.stack([plain, plain * [-1, *[1] * 7]], axis=1)


def test_varied_classes_that_mirroring_swaps_are_handed(rng):
    classes = {"b": objects(rng, 1.2), "d": objects(rng, -1.2)}
    assert handed_classes(classes) == ["b", "d"]
    assert handed_classes({"b": classes["b"]}) == []


def test_a_class_is_handed_if_no_object_is_like_a_mirror_image(rng):
    assert handed_classes({"left": objects(rng, 1, noise=0.1)}) == ["left"]


def test_objects_that_face_either_way_are_not_handed(rng):
    assert handed_classes({str(n): objects(rng, 0) for n in range(30)}) == []
