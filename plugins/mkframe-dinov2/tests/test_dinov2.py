"""These tests fetch the networks from the model hub, unless variables name their folders."""

import os
import re
import shutil
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pytest
from mkframe_dinov2 import Dinov2, ResnetLayer1, ResnetLayer2, gpu, resnet, vit
from mkframe_dinov2.runtime import normalised
from mkframe_dinov2.weights import DINOV2, RESNET18
from safetensors.numpy import load_file

import mkframe
from mkframe.recipe.files import preferred_recipe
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
        "image_size=192",
        "proposer.steps=80",
        "stages.0.steps=80",
        "rescorers=[nms]",
    ]
    return mkframe.run("dinov2", settings=settings, out=tmp_path_factory.mktemp("run"), workers=1)


@pytest.mark.parametrize("histogram", [True, False])
def test_the_channels_keep_the_contract(histogram):
    check(Dinov2, patches=3, dimensions=8, layers=[3, 12], histogram=histogram)
    check(ResnetLayer2, dimensions=8, histogram=histogram)


def test_the_tokens_equal_those_of_transformers():
    """The GPU's code runs here on the processor, and so each checks the other."""
    pytest.importorskip("transformers")
    arguments = IMAGE[:56, :84], DINOV2.weights().file, (6, 12)
    expected = gpu.patch_tokens(*arguments, half=False, device="cpu")
    np.testing.assert_allclose(vit.patch_tokens(*arguments, half=False), expected, atol=2e-3)


@pytest.mark.skipif(not gpu.is_available(), reason="there is no CUDA GPU")
@pytest.mark.parametrize("half", [False, True])
def test_a_gpu_gives_the_same_tokens(half):
    arguments = IMAGE[:56, :84], DINOV2.weights().file, (6, 12)
    exact, ours = vit.patch_tokens(*arguments, half=False), gpu.patch_tokens(*arguments, half=half)
    assert np.linalg.norm(ours - exact) < 0.05 * np.linalg.norm(exact)


def test_the_resnet_maps_equal_those_of_transformers():
    transformers, torch = pytest.importorskip("transformers"), pytest.importorskip("torch")
    config = transformers.ResNetConfig(layer_type="basic", depths=[2, 2], hidden_sizes=[64, 128])
    model, ours = transformers.ResNetModel(config).eval(), load_file(RESNET18.weights().file)
    names = {
        r"embedder.embedder.convolution": "conv1",
        r"embedder.embedder.normalization": "bn1",
        r"encoder.stages.(\d).layers": lambda x: f"layer{int(x[1]) + 1}",
        r"layer\.(\d).convolution": lambda x: f"conv{int(x[1]) + 1}",
        r"layer\.(\d).normalization": lambda x: f"bn{int(x[1]) + 1}",
        r"shortcut.convolution": "downsample.0",
        r"shortcut.normalization": "downsample.1",
    }
    for key, tensor in model.state_dict().items():
        for pattern, name in names.items():
            key = re.sub(pattern, name, key)
        tensor.copy_(torch.tensor(ours[key]))
    pixels = torch.tensor(normalised(IMAGE[:50, :77])).permute(2, 0, 1)[None]
    with torch.inference_mode():
        expected = model(pixels, output_hidden_states=True).hidden_states[1:]
    found = resnet.stage_maps(IMAGE[:50, :77], RESNET18.weights().file, half=False)
    for own, other in zip(found, expected, strict=True):
        np.testing.assert_allclose(own, other[0].permute(1, 2, 0), atol=2e-3)


@pytest.mark.parametrize("kind", [ResnetLayer1, ResnetLayer2])
def test_a_resnet_cell_stands_where_its_pixels_are(kind):
    blank = np.full((160, 160, 3), 128, np.uint8)
    marked = blank.copy()
    marked[68:92, 68:92] = 255
    before, after = (kind(half=False).features(image) for image in (blank, marked))
    change = np.abs(after.values - before.values).sum(axis=(0, 2))
    centre = after.stride * np.average(np.arange(0.5, len(change)), weights=change)
    assert centre == pytest.approx(80, abs=after.stride / 4)


def test_bfloat16_changes_the_tokens_little():
    exact, rounded = (
        vit.patch_tokens(IMAGE[:42, :56], DINOV2.weights().file, (12,), half=x)
        for x in (False, True)
    )
    assert np.linalg.norm(rounded - exact) < 0.05 * np.linalg.norm(exact)


def test_train_takes_its_recipe_and_says_so(monkeypatch, caplog):
    monkeypatch.delenv("MKFRAME_RECIPE", raising=False)
    caplog.set_level("INFO")
    assert preferred_recipe() == "dinov2"
    assert "Taking the recipe 'dinov2'" in caplog.text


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
    expected, folder = run.detect(IMAGE, 0), DINOV2.weights().file.parent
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


def run_python(program, **environment):
    line = [sys.executable, "-c", program]
    return subprocess.run(line, env=os.environ | environment, capture_output=True, text=True)


def test_listing_the_plugins_imports_no_runtime():
    program = (
        "import mkframe, sys; mkframe.list_plugins(); print({'torch', 'openvino'} & {*sys.modules})"
    )
    assert run_python(program).stdout == "set()\n"


def test_openvino_is_imported_without_its_telemetry():
    program = (
        "import sys; from mkframe_dinov2.runtime import openvino; openvino().Core();"
        "print([name for name in sys.modules if 'telemetry' in name])"
    )
    assert run_python(program).stdout == "[]\n"


def test_a_refusing_proxy_gives_the_remedy(tmp_path):
    class Refusing(BaseHTTPRequestHandler):
        def do_CONNECT(self):
            self.send_error(403)

    with HTTPServer(("127.0.0.1", 0), Refusing) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        address = f"127.0.0.1:{server.server_port}"
        done = run_python(
            "from mkframe_dinov2.weights import DINOV2; DINOV2.weights()",
            **dict.fromkeys(("HTTPS_PROXY", "https_proxy"), f"http://{address}"),
            **dict.fromkeys(("NO_PROXY", "no_proxy", "MKFRAME_DINOV2"), ""),
            HF_ENDPOINT=f"https://{address}",
            HF_HUB_CACHE=str(tmp_path),
            HF_HUB_ETAG_TIMEOUT="2000000000",
        )
        server.shutdown()
    assert "MkframeError: facebook/dinov2-small cannot be fetched" in done.stderr
    assert "OverflowError" not in done.stderr
