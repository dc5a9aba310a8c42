import contextlib
import csv
import io
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

import mkframe
from mkframe.api import Census, Object, Record, Split
from mkframe.recipe.schema import load_recipe
from mkframe.training import outcome
from mkframe_builtins.channels.hog import Hog
from tests.formats import AWKWARD, voc_xml, write, write_data

CLASSES = sorted([*AWKWARD.values(), "kite"])


@pytest.fixture
def photos(own_data):
    return own_data / "test2027"


def test_it_learns_and_states_each_classs_figures(trained):
    assert trained.map > 0.85
    stated = json.loads((trained.folder / "metrics.json").read_text())["classes"]
    assert sorted(stated) == CLASSES
    for label, own in stated.items():
        matches = trained.outcome.scores.matches[label]
        if len(set(matches.truth.images)) < 5:
            assert own["interval"] is None
        else:
            assert own["interval"][0] <= own["ap"] <= own["interval"][1]
        assert 0 < own["threshold"] == trained.model.thresholds[label] < 1
    assert np.mean([(own["precision"], own["recall"]) for own in stated.values()]) > 0.8
    assert "&lt;b&gt;caisse" in (trained.folder / "report.html").read_text("utf-8")


def test_every_stage_has_its_ap_and_the_kernel_stage_adds_to_it(own_data, tmp_path):
    small = [
        "image_size=160",
        "channels=[hog, color-names]",
        "proposer={anchors: 1500, samples: 6000, keep: 40}",
        "stages.0={channels: null, per_image: 40, width: 64, pyramid: [4]}",
    ]
    trained = mkframe.train(own_data, tmp_path, recipe="kernels", settings=small, workers=1)
    stages = json.loads((trained.folder / "metrics.json").read_text())["stages"]
    assert list(stages) == ["stage 1: region-network", "stage 2: nms", "stage 3: rbf-chi2"]
    assert 0.7 < stages["stage 1: region-network"]["map"] < trained.map
    assert stages["stage 3: rbf-chi2"]["map"] == pytest.approx(trained.map)


def test_scores_are_probabilities(trained):
    matches = trained.outcome.scores.matches.values()
    scores = np.concatenate([own.found.scores for own in matches])
    assert 0 <= scores.min() <= scores.max() <= 1
    assert scores.sum() == pytest.approx(sum(own.hit.sum() for own in matches), rel=0.2)


def test_detect_applies_the_thresholds_and_evaluate_does_not(trained, own_data, photos):
    model = mkframe.load(trained.folder)
    every, kept = (
        [d for _, x in model.detect_files(photos, least, 1) for d in x] for least in (0, None)
    )
    assert kept == [d for d in every if d.score >= model.thresholds[d.label]] != every
    assert mkframe.evaluate(own_data, model, workers=1).ap == pytest.approx(trained.ap)


@pytest.mark.parametrize("form", ["voc", "pascal-text", "yolo", "csv"])
def test_each_format_gives_the_same_detections(trained, quick, tmp_path, form):
    data = write_data(form, tmp_path / "data", AWKWARD, train=48, test=12)
    again = mkframe.train(data, tmp_path / "model", settings=quick, workers=1)
    for record in trained.outcome.test.records:
        assert again.detect(record.path, 0) == trained.detect(record.path, 0)


def test_test_images_decide_nothing(trained, quick, tmp_path):
    data = write_data("coco", tmp_path / "data", AWKWARD, train=48, test=3)
    again = mkframe.train(data, tmp_path / "model", settings=quick, workers=1)
    assert (again.folder / "model.json").read_bytes() == (
        trained.folder / "model.json"
    ).read_bytes()


@pytest.mark.parametrize("form", ["jsonl", "coco", "voc", "csv"])
def test_each_format_of_detections_scores_as_the_model(trained, own_data, photos, tmp_path, form):
    out = tmp_path / f"found.{form}"
    mkframe.detect(trained.model, photos, min_score=0, output_format=form, out=out, workers=1)
    assert mkframe.evaluate(own_data, out).ap == pytest.approx(trained.ap)


def test_counts_have_a_row_for_every_image_and_run_no_formula(trained, photos, command, tmp_path):
    Image.new("RGB", (16, 16), "grey").save(tmp_path / "=blank.png")
    done = command(
        "detect", trained.folder, photos, "=blank.png", "--format", "counts", cwd=tmp_path
    )
    header, *rows = csv.reader(io.StringIO(done.stdout))
    assert header == ["image", *(f"'{x}" if x[0] == "=" else x for x in CLASSES)]
    assert (len(rows), rows[-1]) == (13, ["'=blank.png", *"00000"])
    assert sum(int(count) for count in rows[0][1:]) == len(trained.detect(rows[0][0]))


def test_cocos_ap_is_that_of_pycocotools_and_ids_are_the_datas(trained, own_data, photos, tmp_path):
    out = tmp_path / "found.json"
    mkframe.detect(
        trained.model, photos, min_score=0, output_format="coco", out=out, data=own_data, workers=1
    )
    plain = [{k: v for k, v in x.items() if "name" not in k} for x in json.loads(out.read_text())]
    out.write_text(json.dumps(plain))
    with contextlib.redirect_stdout(None):
        truth = COCO(own_data / "annotations/instances_test2027.json")
        theirs = COCOeval(truth, truth.loadRes(str(out)), "bbox")
        theirs.evaluate(), theirs.accumulate(), theirs.summarize()
    ours = mkframe.evaluate(own_data, out, split="test", metric="coco")
    assert 0.3 < ours.map == pytest.approx(theirs.stats[0], abs=1e-12)
    with pytest.raises(mkframe.MkframeError, match="fit several splits: test, train"):
        mkframe.evaluate(own_data, out)


def test_one_class_without_a_split_or_a_negative_image(quick, tmp_path, command):
    data = write_data("loose voc", tmp_path / "data", photos=30)
    write(
        data / "photos/photos0.xml",
        voc_xml([("lone", (5, 5, 50, 50)), ("thing", (60, 60, 99, 99))]),
    )
    settings = [word for setting in quick for word in ("--set", setting)]
    merged = [
        word
        for x in ("ball", "crate", "star", "tent", "kite")
        for word in ("--rename", f"{x}=thing")
    ]
    done = command("train", data, "--out", tmp_path / "model", *settings, *merged, "--workers", 1)
    assert "Working at a long side of" in done.stderr
    assert "precision" in done.stdout
    assert mkframe.load(tmp_path / "model").classes == ("thing",)
    assert "in 30 images of 'out-of-fold'" in done.stderr
    assert len(mkframe.load(tmp_path / "model").training_images) == 30
    scored = command("evaluate", data, tmp_path / "model", "--json")
    assert "learned from 30" in scored.stderr
    stated = json.loads((tmp_path / "model/metrics.json").read_text())["map"]
    assert 0.5 < stated < json.loads(scored.stdout)["map"]


def test_a_users_files_in_the_output_folder_are_kept(trained, own_data, quick, tmp_path):
    write(tmp_path / "report.html", "mine")
    with pytest.raises(mkframe.MkframeError, match="was not written by mkframe"):
        mkframe.train(own_data, tmp_path, settings=quick)
    (tmp_path / "report.html").rename(tmp_path / "notes.dot")
    write(tmp_path / "detections/comp3_det_test_mine.txt", "mine")
    shutil.copytree(trained.folder, tmp_path, dirs_exist_ok=True)
    mkframe.train(own_data, tmp_path, settings=[*quick, "rescorers=[nms]"], workers=1)
    assert (tmp_path / "notes.dot").exists()
    assert (tmp_path / "detections/comp3_det_test_mine.txt").exists()
    assert len(list((tmp_path / "arrays").iterdir())) < len(
        list((trained.folder / "arrays").iterdir())
    )


def test_the_working_size_and_the_limits_follow_the_boxes(registry):
    def suited(side, count, *settings):
        record = Record("a", None, (Object("a", (0, 0, side, side)),) * count, (1000, 500))
        return load_recipe("default", settings, registry).suited(Census.of([record] * 9, ["a"]))

    few, many = suited(500, 1), suited(50, 40)
    assert few.image_size < many.image_size
    assert all(a.min_keep < b.min_keep for a, b in zip(few.steps[:3], many.steps[:3], strict=True))
    stated = suited(50, 40, "image_size=100", "proposer.keep=7")
    assert (stated.image_size, stated.steps[0].keep) == (100, 7)


def test_small_box_sets_the_working_size_and_components_see_a_stated_one(registry, monkeypatch):
    record = Record("a", None, (Object("a", (0, 0, 100, 100)),), (1000, 500))
    split = Split("train", Path(), (record,), "area")
    monkeypatch.setattr(Hog, "suited", lambda self, census: {"step": census.image_size // 100})
    for setting, size in (("seed=0", 480), ("small_box=60", 608), ("image_size=900", 900)):
        recipe = outcome.suited(load_recipe("default", [setting], registry), split)
        assert (recipe.image_size, recipe.channels[0].step) == (size, size // 100)
