from typing import ClassVar

import numpy as np
import pytest

from mkframe.api import Channel, DenseMap, hookimpl
from mkframe.training import channel_selection
from tests.training.things import trained_on


class Blank(Channel):
    """It says nothing of the image."""

    name = "blank"
    signed: ClassVar[bool] = True

    def extract(self, image, state):
        return DenseMap(np.ones((2, 2, 1)), max(image.shape) / 2)


@hookimpl
def mkframe_channels():
    return [Blank]


@pytest.mark.parametrize(("optional", "kept"), [("blank", ["hog"]), ("hog", ["hog", "blank"])])
def test_an_optional_channel_stays_only_if_it_earns(tmp_path, rng, monkeypatch, optional, kept):
    monkeypatch.setattr(channel_selection, "LEARNED", 6)
    monkeypatch.setattr(channel_selection, "SCORED", 6)
    monkeypatch.setattr(channel_selection, "LEAST_GAIN", 0.1)
    settings = ["channels=[hog, blank]", f"optional_channels={optional}", "rescorers=[nms]"]
    run = trained_on(["disc"], tmp_path, rng, *settings, plugins=[__file__])
    assert list(run.model.cascade.channels) == kept
    assert run.map > 0.9
