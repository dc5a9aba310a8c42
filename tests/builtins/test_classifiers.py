import numpy as np
import pytest

from mkframe.api import Classifier, Packed, Regions


def test_the_weights_outlive_a_soft_margin_with_or_without_a_penalty(registry, histograms, rng):
    positive, blocks = np.arange(60) < 20, [histograms(rng, 60, 32) for _ in range(2)]
    blocks[0][positive, 0] += 0.5

    def weights(penalty):
        options = {"use": "mkl-svm", "cost": 0.01, "penalty": penalty}
        classifier = Classifier.model_validate(options, context=registry)
        regions = Regions([Packed.of(block) for block in blocks], positive)
        return classifier.fit(regions, None).state["weights"]

    assert weights(1) == pytest.approx([1, 0], abs=0.01)
    assert weights(None) == pytest.approx([1, 0], abs=0.01)
