"""A model for a user's data is not bound to accidents of the training images."""

import numpy as np
import pytest
import yaml

import mkframe
from mkframe.recipe.schema import load_recipe
from tests.training.things import drawn, trained_on


@pytest.fixture(scope="module")
def discs(own_folders, tmp_path_factory):
    return trained_on(["disc"], tmp_path_factory.mktemp("discs"), np.random.default_rng(0))


@pytest.mark.parametrize("count", [5, 60, 110, 140])
def test_the_count_holds_at_over_twenty_times_the_training_density(discs, rng, count):
    assert len(discs.detect(drawn(["disc"] * count, rng)[0])) == pytest.approx(count, rel=0.03)


def test_a_stated_keep_is_obeyed_even_in_a_resolved_recipe(discs, rng, tmp_path):
    capped = mkframe.run(
        discs.folder / "recipe.yaml", settings=["rescorers.0.keep=9"], out=tmp_path, workers=1
    )
    assert len(capped.detect(drawn(["disc"] * 60, rng)[0])) == 9


def test_symmetric_objects_are_mirrored(discs):
    assert yaml.safe_load((discs.folder / "recipe.yaml").read_text())["training"]["flip"]


@pytest.mark.parametrize("unlabelled", [(), ("right",)], ids=["both labelled", "one labelled"])
def test_left_and_right_arrows_are_told_apart(tmp_path, rng, unlabelled):
    run = trained_on(["left", "right"], tmp_path, rng, unlabelled=unlabelled)
    assert not run.outcome.recipe.training.flip
    for own in run.summary.values():
        assert min(own.at_threshold.precision, own.at_threshold.recall) > 0.9


def test_a_stated_flip_is_obeyed(tmp_path, rng, registry):
    run = trained_on(["left", "right"], tmp_path, rng, "training.flip=true")
    assert run.outcome.recipe.training.flip
    assert load_recipe("voc2007", (), registry).training.flip
