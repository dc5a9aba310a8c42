import numpy as np
import pytest
from sklearn.metrics import pairwise

from mkframe.api import Kernel, Packed
from mkframe_builtins.kernels import Chi2, Hellinger, Intersection, Linear, Rbf, RbfChi2

KERNELS = [Chi2(), RbfChi2(), Intersection(), Hellinger(), Linear(), Rbf()]


@pytest.mark.parametrize("kernel", KERNELS, ids=lambda kernel: kernel.name)
@pytest.mark.parametrize(
    ("bins", "rounded", "size"), [(8, True, 1), (201, False, 1), (201, True, 5e4)]
)
def test_fast_sums_equal_the_plain_ones(every_build, rng, histograms, kernel, bins, rounded, size):
    queries = histograms(rng, 270, bins) * np.float32(size)
    queries[5] = 0
    packed = Packed.of(queries[:70], rounded=rounded)
    expected = kernel.g(queries[:, None].astype(float), packed.values()).sum(axis=2)
    for add_up in (type(kernel).add_up, Kernel.add_up):
        sums = np.empty((270, 70), np.float32)
        add_up(kernel, queries, packed.tiled(), sums, lower_half=False)
        np.testing.assert_allclose(sums, expected, atol=1e-5 * expected.max())


@pytest.mark.parametrize("kernel", KERNELS, ids=lambda kernel: kernel.name)
def test_a_gram_matrix_is_whole_with_ones_on_its_diagonal(every_build, rng, histograms, kernel):
    rows = histograms(rng, 600, 30, filled=0.8)
    rows /= np.linalg.norm(rows, int(kernel.norm[1]), axis=1, keepdims=True)
    packed, gram = Packed.of(rows, rounded=False), np.full((600, 600), np.nan, np.float32)
    scale = kernel.gram(packed, gram)
    np.testing.assert_allclose(gram, kernel.matrix(rows, packed.tiled(), scale), atol=1e-5)
    np.testing.assert_allclose(gram.diagonal(), 1, atol=1e-5)


def test_rbf_chi2_is_scikit_learns_at_the_mean_distance(rng, histograms):
    rows, gram = histograms(rng, 90, 50), np.empty((90, 90), np.float32)
    RbfChi2().gram(Packed.of(rows, rounded=False), gram)
    mean = -pairwise.additive_chi2_kernel(rows)[np.triu_indices(90, 1)].mean()
    np.testing.assert_allclose(gram, pairwise.chi2_kernel(rows, gamma=1 / mean), atol=1e-5)
