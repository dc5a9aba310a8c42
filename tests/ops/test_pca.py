import numpy as np
import pytest
from sklearn.decomposition import PCA

from mkframe.ops import Pca


def test_it_agrees_with_scikit_learn_and_whitens(rng):
    samples = rng.normal(3, 1, (500, 6)) @ rng.normal(size=(6, 6))
    ours, theirs = Pca.fit(samples, 3), PCA(3).fit(samples)
    assert ours.variances == pytest.approx(theirs.explained_variance_)
    assert abs((samples - ours.mean) @ ours.axes) == pytest.approx(abs(theirs.transform(samples)))
    assert np.cov((samples @ ours.whitening(0)).T) == pytest.approx(np.eye(3))
