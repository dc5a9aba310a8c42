import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.cluster import KMeans

from mkframe.ops import Vocabulary, as_float32
from mkframe.ops.vocabulary import KMEANS_STEPS, k_means
from mkframe_builtins.channels import PhowGray


@pytest.mark.parametrize(("count", "words"), [(2000, 300), (49, 7), (1, 1), (0, 5)])
def test_a_descriptor_gets_its_nearest_centre(rng, every_build, count, words):
    descriptors, centres = as_float32(rng.random((count, 20))), as_float32(rng.random((words, 20)))
    nearest = cdist(descriptors, centres).argmin(axis=1)
    np.testing.assert_array_equal(Vocabulary(centres).nearest(descriptors), nearest)


def test_k_means_is_that_of_scikit_learn(rng):
    points = as_float32(rng.normal(size=(9000, 6)))
    theirs = KMeans(20, init=points[:20], max_iter=KMEANS_STEPS).fit(points)
    np.testing.assert_allclose(k_means(points, points[:20]), theirs.cluster_centers_, atol=0.02)


def test_a_centre_without_points_stays(rng):
    centres = k_means(as_float32([[0], [1]]), as_float32([[0], [9]]))
    assert centres.tolist() == [[0.5], [9]]


def test_few_distinct_descriptors_give_as_few_words(rng):
    assert (
        len(Vocabulary.learn(as_float32(np.eye(3)[rng.integers(3, size=100)]), 50, None, rng)) == 3
    )


def test_principal_components_cost_little_accuracy(rng, scene):
    descriptors = np.concatenate([part.values for part in PhowGray().describe(scene)])

    def error(dimensions):
        words = Vocabulary.learn(descriptors, 100, dimensions, rng).nearest(descriptors)
        return sum(
            np.square(descriptors[words == w] - descriptors[words == w].mean(0)).sum()
            for w in set(words)
        )

    assert error(PhowGray().dimensions) < 1.03 * error(None)
