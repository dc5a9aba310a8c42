import numpy as np
import pytest

from mkframe.api import Object, ScoredBoxes
from mkframe.learning import completed, may_be_negative
from tests.training.things import drawn, trained_on

CELLS = np.array([(x, 0, x + 10, 10) for x in range(0, 600, 20)], float)


def test_a_likely_box_is_a_negative_only_as_a_poor_box_for_a_labelled_object():
    boxes = np.array([(0, 0, 10, 25), (50, 0, 60, 10), (80, 0, 90, 10)], float)
    likely = np.array([True, True, False])
    allowed = may_be_negative(boxes, [Object("a", (0, 0, 10, 10))], likely=likely)
    assert allowed.tolist() == [True, False, True]


@pytest.mark.parametrize("every", [1, 3])
def test_as_many_objects_are_added_as_the_labelled_ones_stand_for(rng, every):
    """Each image holds 12 objects, whose scores vary widely, and 18 weak false positives."""
    scores = np.hstack([rng.uniform(-2, 6, (40, 12)), rng.uniform(-7, -3, (40, 18))])
    found = [{"a": ScoredBoxes(CELLS, own)} for own in scores]
    whole = completed(found, [[Object("a", tuple(box)) for box in CELLS[:12:every]]] * 40)
    assert np.mean([len(objects) for objects in whole]) == pytest.approx(12, rel=0.1)
    assert np.mean([item.box[0] >= CELLS[12, 0] for own in whole for item in own]) < 0.05


@pytest.mark.parametrize("images", [1, 5])
def test_two_boxes_in_each_of_a_few_images_find_and_count_all_objects(tmp_path, rng, images):
    run = trained_on(["disc"], tmp_path, rng, boxes_kept=2, images=images, partial=True)
    assert run.map > 0.9
    assert len(run.detect(drawn(["disc"] * 30, rng)[0])) == pytest.approx(30, rel=0.15)


def test_labels_that_look_partial_are_named(tmp_path, rng, caplog):
    trained_on(["disc"], tmp_path / "some", rng, boxes_kept=2)
    assert "The labels look partial" in caplog.text
    caplog.clear()
    trained_on(["disc"], tmp_path / "all", rng, images=6)
    assert "partial" not in caplog.text.replace(str(tmp_path), "")
