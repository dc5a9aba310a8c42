import dataclasses

import pytest

from mkframe.api import Object
from mkframe.labelling.learner import Learner
from mkframe.recipe.schema import load_recipe
from mkframe.runtime import Cache
from mkframe.runtime.pools import start_workers
from mkframe_builtins.channels.hog import Hog
from mkframe_builtins.datasets.shapes import LOOKS
from tests.formats import read, write_data


@pytest.fixture
def learner(quick, registry, tmp_path):
    with start_workers(1, 1) as workers:
        yield Learner(load_recipe("default", quick, registry), Cache(tmp_path / "cache"), workers)


def test_only_new_images_get_maps_and_the_ap_is_from_before_they_were_learned(
    learner, tmp_path, monkeypatch
):
    records = read(write_data("voc", tmp_path, dict.fromkeys(LOOKS, "thing"), train=9)).records
    assert learner.learn(records[:6]).ap == {}

    extracted, extract = [], Hog.extract
    monkeypatch.setattr(Hog, "extract", lambda *given: extracted.append(1) or extract(*given))
    # A model could learn these boxes by heart, but not foresee them.
    nonsense = (Object("thing", (0, 0, 50, 50)),)
    new = [dataclasses.replace(x, objects=nonsense) for x in records[6:]]
    assert learner.learn([*records[:6], *new]).ap["thing"] < 0.1
    assert learner.learn(records).ap["thing"] > 0.4
    assert len(extracted) == 3
