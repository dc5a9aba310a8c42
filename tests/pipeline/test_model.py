import dataclasses
import json
import pickle
import re
import shutil
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image

import mkframe


@pytest.fixture
def folder(tiny_run, tmp_path):
    return shutil.copytree(tiny_run.folder / "model", tmp_path / "model")


def test_a_saved_model_finds_what_its_run_found(tiny_run, folder):
    model, found = mkframe.load(folder), tiny_run.outcome.found["ball"]
    for place, record in enumerate(tiny_run.outcome.test.records):
        boxes = [d.box for d in model.detect(record.path) if d.label == "ball"]
        assert boxes == list(map(tuple, found.boxes[found.images == place]))


def test_a_path_an_array_and_a_pil_image_give_the_same(tiny_run):
    path = tiny_run.outcome.test.records[0].path
    with Image.open(path) as image:
        results = [
            tiny_run.model.detect(source) for source in (str(path), image, np.asarray(image))
        ]
    assert results[0] == results[1] == results[2] != []


def test_boxes_are_in_the_originals_pixels(tiny, tmp_path):
    run = mkframe.run(tiny, settings=["image_size=160"], out=tmp_path, workers=1)
    assert run.map > 0.7
    with Image.open(run.outcome.test.records[0].path) as image:
        large = image.resize((2400, 1800))
    small = large.resize((160, 120), Image.Resampling.BICUBIC, reducing_gap=3)
    boxes = [[d.box for d in run.model.detect(x)] for x in (large, small)]
    np.testing.assert_allclose(boxes[0], 15 * np.array(boxes[1]), rtol=1e-5)


def test_a_blank_image_has_no_detections(tiny_run):
    assert tiny_run.model.detect(np.zeros((16, 16, 3), np.uint8)) == []


def test_saving_over_a_model_removes_only_its_old_states(tiny_run, folder):
    users = folder / "arrays" / f"{'0' * 32}.safetensors"
    users.touch()
    shorter = dataclasses.replace(tiny_run.model.cascade, steps=tiny_run.model.cascade.steps[:1])
    dataclasses.replace(tiny_run.model, cascade=shorter).save(folder)
    named = set(re.findall(r"\w+\.safetensors", (folder / "model.json").read_text()))
    assert {path.name for path in (folder / "arrays").iterdir()} == named | {users.name}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda m: m.update(format=3), "Upgrade mkframe"),
        (lambda m: m.pop("format"), "damaged"),
        (lambda m: m["steps"][0].update(state="../../outside.safetensors"), r"steps\.0\.state"),
        (lambda m: m["steps"][1].update(state={}), "lacks the state"),
        (lambda m: m["steps"][0]["component"].update(use="os.system"), "No plugin has"),
        (lambda m: m["channels"].pop(), "phog360"),
    ],
)
def test_a_wrong_manifest_is_refused(folder, change, message):
    manifest = json.loads((folder / "model.json").read_text())
    change(manifest)
    (folder / "model.json").write_text(json.dumps(manifest))
    with pytest.raises(mkframe.MkframeError, match=message):
        mkframe.load(folder)


def test_a_damaged_state_is_refused_by_name(folder):
    largest = max((folder / "arrays").iterdir(), key=lambda path: path.stat().st_size)
    largest.write_bytes(largest.read_bytes()[:-1] + b"\x55")
    with pytest.raises(mkframe.MkframeError, match=f"{largest.name} is missing or damaged"):
        mkframe.load(folder)


def test_a_loaded_or_pickled_model_outlives_its_folder(tiny_run, folder, tmp_path, monkeypatch):
    paths = [record.path for record in tiny_run.outcome.test.records[:4]]
    expected = [tiny_run.model.detect(path) for path in paths]
    model = mkframe.load(folder)
    pickled = pickle.dumps(model)
    for path in (folder / "arrays").iterdir():
        path.write_bytes(b"")
    shutil.rmtree(folder)
    monkeypatch.setenv("MKFRAME_CACHE", str(tmp_path / "another cache"))
    assert [found for _, found in model.detect_files(paths, workers=2)] == expected
    shutil.rmtree(tmp_path / "another cache")
    pickle.loads(pickled).save(folder)
    assert mkframe.load(folder).detect(paths[0]) == expected[0]


def test_threads_leave_the_hosts_warnings_as_they_were(tiny_run):
    paths = [record.path for record in tiny_run.outcome.test.records[:8]]
    expected, filters = list(map(tiny_run.model.detect, paths)), list(warnings.filters)
    with ThreadPoolExecutor(8) as threads:
        assert list(threads.map(tiny_run.model.detect, paths)) == expected
    assert warnings.filters == filters
