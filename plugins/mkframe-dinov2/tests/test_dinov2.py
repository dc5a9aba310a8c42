"""These tests fetch the network from the model hub, unless MKFRAME_DINOV2 names a folder."""

import shutil
import subprocess
import sys

import numpy as np
import pytest
import torch
from mkframe_dinov2 import Dinov2, network
from mkframe_dinov2.weights import weights
from transformers import Dinov2Model

import mkframe
from mkframe.testing import check
from mkframe.testing.scenes import scenes

IMAGE = scenes()[3].image
DATA = "data={train: {use: shapes, images: 30}, test: {use: shapes, split: test, images: 10}}"


@pytest.fixture(scope="module", autouse=True)
def own_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MKFRAME_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    settings = [
        DATA,
        "classes=[ball, star]",
        "channels.dinov2={patches: 10, dimensions: 16}",
        "proposer={anchors: 2000, samples: 6000, keep: 40}",
        "stages.0={per_image: 80, width: 64, pyramid: [1, 4]}",
    ]
    return mkframe.run("dinov2", settings=settings, out=tmp_path_factory.mktemp("run"), workers=1)


def test_it_keeps_the_contract_of_a_channel():
    check(Dinov2, patches=3, dimensions=8)


def test_a_token_stands_where_its_patch_is():
    pixels = torch.tensor(IMAGE[:56, :84] / 255, dtype=torch.float32)
    pixels = (pixels - torch.tensor([0.485, 0.456, 0.406])) / torch.tensor([0.229, 0.224, 0.225])
    with torch.inference_mode():
        model = Dinov2Model.from_pretrained(weights().folder)
        expected = model(pixels.permute(2, 0, 1)[None]).last_hidden_state[0]
    tokens = network.patch_tokens(IMAGE[:56, :84], weights().folder, half=False)
    np.testing.assert_allclose(tokens[1, 2], expected[1 + 6 + 2], atol=0.02)


def test_attention_by_head_equals_the_fused_one():
    pixels = torch.randn(1, 3, 42, 56, generator=torch.Generator().manual_seed(0))
    with torch.inference_mode():
        fused, by_head = (
            network._load(weights().folder, "cpu", by_head=x)(pixels)[0] for x in (False, True)
        )
    np.testing.assert_allclose(by_head, fused, atol=1e-3)


def test_bfloat16_changes_the_tokens_little(monkeypatch):
    monkeypatch.setattr(network, "has_bfloat16", lambda device: True)
    exact, rounded = (
        network.patch_tokens(IMAGE[:42, :56], weights().folder, half=half) for half in (False, True)
    )
    assert 0 < np.linalg.norm(rounded - exact) < 0.05 * np.linalg.norm(exact)


def test_its_recipe_learns(run):
    assert run.map > 0.8


def test_the_papers_cascade_weighs_it_beside_a_hand_crafted_channel(tmp_path):
    settings = [
        DATA,
        "classes=ball",
        "channels=[{use: dinov2, patches: 10, dimensions: 16}, phog360]",
        "proposer={use: sliding-window, keep: 200, shapes: 10, rounds: 0}",
        "training={flip: false, visits: 1, subsets: 1}",
        "rescorers=[nms, joint-mkl]",
    ]
    mixed = mkframe.run("demo", settings=settings, out=tmp_path, workers=1)
    shares = mixed.model.cascade.steps[2].tables()["Kernel weights"]["ball"]
    assert sum(share for block, share in shares.items() if "dinov2" in block) > 0.1
    assert mixed.map > 0.6


def test_a_folder_stands_for_the_hub_but_other_weights_are_refused(run, tmp_path, monkeypatch):
    expected, folder = run.detect(IMAGE, 0), weights().folder
    for name in ("same", "other"):
        shutil.copytree(folder, tmp_path / name)
    with (tmp_path / "other/model.safetensors").open("r+b") as file:
        file.seek(-4, 2)
        file.write(b"\0\0\0\0")
    monkeypatch.setenv("MKFRAME_DINOV2", str(tmp_path / "same"))
    assert run.detect(IMAGE, 0) == expected
    for name, message in (("other", "other weights"), ("absent", "has no config.json")):
        monkeypatch.setenv("MKFRAME_DINOV2", str(tmp_path / name))
        with pytest.raises(mkframe.MkframeError, match=message):
            run.detect(IMAGE)


def test_listing_the_plugins_does_not_import_pytorch():
    program = "import mkframe, sys; mkframe.list_plugins(); sys.exit('torch' in sys.modules)"
    subprocess.run([sys.executable, "-c", program], check=True)
