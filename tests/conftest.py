import functools
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings

import mkframe
from mkframe.api import View
from mkframe.pipeline.contracts.registry import Registry
from mkframe.runtime import compiled, seeded_rng
from mkframe_builtins.datasets.shapes import draw_scene
from tests.formats import AWKWARD, write_data

settings.register_profile("seeded", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("seeded")

TINY = Path(__file__).parent / "tiny.yaml"


@pytest.fixture(scope="session", autouse=True)
def own_folders(tmp_path_factory):
    """No test touches the user's cache or data, or reaches beyond this machine."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MKFRAME_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("MKFRAME_DATA", str(tmp_path_factory.mktemp("data")))
        patch.setenv("MKFRAME_RECIPE", "default")
        patch.setenv("MKFRAME_VOC_MIRROR", "no-such-scheme://mirror")
        yield


@pytest.fixture(scope="session")
def real_data():
    if not os.environ.get("MKFRAME_TEST_DATA"):
        pytest.skip("MKFRAME_TEST_DATA does not name the small real data")
    return Path(os.environ["MKFRAME_TEST_DATA"])


@pytest.fixture(params=compiled.instruction_sets())
def every_build(request, monkeypatch):
    """Run a test once for each build of the compiled loops that this processor can run."""
    Registry()
    monkeypatch.setenv("MKFRAME_ISA", request.param)
    for name, module in list(sys.modules.items()):
        if name.startswith("mkframe") and "_loops" in vars(module):
            monkeypatch.setattr(module, "_loops", compiled.load_loops(name))


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="session")
def registry():
    return Registry()


@pytest.fixture(scope="session")
def scene():
    return draw_scene(seeded_rng("a scene"))[0]


@pytest.fixture(scope="session")
def view_of():
    return lambda size, **maps: View("test", size, maps.__getitem__)


@pytest.fixture(scope="session")
def histograms():
    def draw(rng, count, bins, filled=0.4):
        values = rng.gamma(0.7, size=(count, bins)) * (rng.random((count, bins)) < filled)
        return (values / np.maximum(values.sum(axis=1, keepdims=True), 1e-9)).astype(np.float32)

    return draw


@pytest.fixture(scope="session")
def tiny():
    return TINY


@pytest.fixture(scope="session")
def saved_models():
    return TINY.with_name("format-1")


@pytest.fixture(scope="session")
def tiny_run(own_folders, tmp_path_factory):
    return mkframe.run(TINY, out=tmp_path_factory.mktemp("run"), workers=1)


@pytest.fixture(scope="session")
def command():
    def call(*arguments, status=0, **options):
        line = [sys.executable, "-m", "mkframe", *map(str, arguments)]
        done = subprocess.run(line, capture_output=True, encoding="utf-8", **options)
        assert done.returncode == status, done.stderr
        assert "Traceback" not in done.stderr
        return done

    return call


@pytest.fixture(scope="session")
def write_voc():
    return functools.partial(write_data, "voc")


@pytest.fixture(scope="session")
def quick():
    """Settings that make the default recipe small."""
    return [
        "image_size=160",
        "channels=[hog, color-names]",
        "proposer.steps=100",
        "stages.0.steps=100",
        "proposer.enough_images=0",
        "stages.0.enough_images=0",
    ]


@pytest.fixture(scope="session")
def own_data(tmp_path_factory):
    return write_data("coco", tmp_path_factory.mktemp("own"), AWKWARD, train=48, test=12)


@pytest.fixture(scope="session")
def trained(own_folders, own_data, quick, tmp_path_factory):
    return mkframe.train(own_data, tmp_path_factory.mktemp("model"), settings=quick, workers=1)
