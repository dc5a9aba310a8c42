import numpy as np
import pytest

from mkframe.api import Object, ScoredBoxes
from mkframe.pipeline.contracts.training import Training
from mkframe.training.rejection import MOST_LOST, choose_thresholds, tally

CAR = Object("car", (0, 0, 10, 10))


def threshold_for(hit_scores):
    """Each image has ten false positives, with the scores 0 to 9."""
    boxes = [CAR.box, *[(50, 50, 60, 60)] * 10]
    images = [([CAR], {"car": ScoredBoxes(boxes, [score, *range(10)])}) for score in hit_scores]
    return choose_thresholds([tally(x, Training()) for x in (images[:9], images[9:])], 3)["car"]


def test_a_good_stage_passes_the_stated_number_of_false_positives():
    assert threshold_for([20] * 50) == 6


def test_after_a_weak_stage_most_objects_still_pass():
    scores = np.linspace(-5, 5, 101)
    assert (scores < threshold_for(scores)).mean() == pytest.approx(MOST_LOST, abs=0.011)
