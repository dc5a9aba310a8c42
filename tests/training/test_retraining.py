import dataclasses

import numpy as np
import pytest

from mkframe.evaluation import by_class
from mkframe.evaluation.precision_recall import score
from mkframe.recipe.schema import load_recipe
from mkframe.recipe.sources import recognise
from mkframe.recipe.splits import read_split
from mkframe.runtime.cache import Cache
from mkframe.runtime.pools import start_workers
from mkframe.training.images import TrainingImage
from mkframe.training.outcome import suited
from mkframe.training.train import retrain_cascade, train_cascade
from tests.training.things import SMALL, written


@pytest.fixture(scope="module")
def retrained(own_folders, tmp_path_factory, registry):
    """First on six images with only their discs; then on nine, with a new class before those."""
    folder = written(["left", "disc"], tmp_path_factory.mktemp("things"), np.random.default_rng(0))
    data = recognise(folder, registry)
    train, test = (
        read_split(data.at(x), need_images=True, rename={"left": "arrow"})
        for x in ("train", "test")
    )
    discs = [
        dataclasses.replace(x, objects=tuple(o for o in x.objects if o.label == "disc"))
        for x in train.records[:6]
    ]
    few, more = (dataclasses.replace(train, records=tuple(x)) for x in (discs, train.records[:9]))
    recipe = suited(load_recipe("default", [*SMALL, "training.flip=false"], registry), few)
    with start_workers(1, 1) as workers:
        first = train_cascade(recipe, few, Cache.default(), workers)
        second = retrain_cascade(first, recipe, more)
    return first, second, test


def test_it_learns_the_new_labels_and_a_new_class(retrained):
    _, second, test = retrained
    images = [TrainingImage(x, second.runner.cascade.scaling) for x in test.records]
    found = by_class(second.runner.detect("", images), second.runner.cascade.classes)
    ap = score(found, test.records, "area").ap
    assert list(ap) == ["arrow", "disc"]
    assert min(ap.values()) > 0.9


def test_channels_and_folds_stay_and_the_weights_move_on_from_the_last(retrained):
    first, second, _ = retrained
    assert second.runner.cascade.channels == first.runner.cascade.channels
    for before, after in zip(first.folds, second.folds, strict=True):
        assert {x.key for x in before.held_out} < {x.key for x in after.held_out}
    for step in (0, 1):
        for old, new in zip(first.states(step), second.states(step), strict=True):
            pair = [x.read()["weights"]["input"].ravel() for x in (old, new)]
            assert 0.7 < np.corrcoef(pair)[0, 1] < 1
