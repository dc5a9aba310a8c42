import functools
import json
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import mkframe
from mkframe.runtime.cache import Cache


def detections(folder):
    return {path.name: path.read_text() for path in (folder / "detections").iterdir()}


@pytest.fixture
def empty_cache(tiny_run, tmp_path, monkeypatch):
    monkeypatch.setenv("MKFRAME_CACHE", str(tmp_path / "cache"))


def test_a_run_learns_and_leaves_its_results(tiny_run):
    metrics = json.loads((tiny_run.folder / "metrics.json").read_text())
    assert metrics["map"] == tiny_run.map == np.mean(list(metrics["ap"].values())) > 0.8
    assert list(metrics["stages"]) == ["stage 1: chi2", "stage 2: rbf-chi2"]
    assert set(detections(tiny_run.folder)) == {
        "comp3_det_test_ball.txt",
        "comp3_det_test_star.txt",
    }
    assert np.bincount(tiny_run.outcome.found["ball"].images).max() <= 10


def test_its_resolved_recipe_runs_again_with_nothing_to_compute(tiny_run, tmp_path):
    again = mkframe.run(tiny_run.folder / "recipe.yaml", out=tmp_path, workers=1)
    assert detections(again.folder) == detections(tiny_run.folder)
    assert set(again.outcome.core_seconds) <= {"engine", "shapes"}


def test_changing_a_rescorer_repeats_only_the_rescorer(tiny_run, tiny, tmp_path):
    again = mkframe.run(tiny, settings=["rescorers.0.keep=1"], out=tmp_path, workers=1)
    assert set(again.outcome.core_seconds) == {"engine", "shapes", "nms"}
    assert np.bincount(again.outcome.found["ball"].images).max() == 1


@pytest.mark.parametrize("workers", [2, ThreadPoolExecutor(3)], ids=["processes", "an executor"])
def test_results_do_not_depend_on_the_workers(tiny_run, empty_cache, tiny, tmp_path, workers):
    again = mkframe.run(tiny, out=tmp_path, workers=workers)
    assert not list(Cache.default().folder.glob("unfinished/*/round-*"))
    assert detections(again.folder) == detections(tiny_run.folder)


@pytest.mark.skipif(sys.platform == "win32", reason="it signals a process group")
@pytest.mark.parametrize("stop", ["SIGINT", "SIGKILL"])
def test_an_interrupted_run_continues_where_it_was(
    tiny_run, empty_cache, tiny, command, tmp_path, stop
):
    arguments = ["run", str(tiny), "--out", str(tmp_path), "--workers", "2"]
    line = [sys.executable, "-m", "mkframe", *arguments]
    # A shell's background job ignores Ctrl-C, and its children would inherit that.
    hear = functools.partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen(
        line, stderr=subprocess.PIPE, text=True, start_new_session=True, preexec_fn=hear
    ) as first:
        next(line for line in first.stderr if "Stage 1" in line and "round 2" in line)
        os.killpg(first.pid, getattr(signal, stop))
        last_words = first.stderr.read()
    assert not (tmp_path / "metrics.json").exists()
    assert "Traceback" not in last_words
    assert ("the same command continues" in last_words) == (stop == "SIGINT")
    log = command(*arguments).stderr
    assert "Stage 1 (mkl-svm, chi2), round 3" in log
    assert "Stage 1 (mkl-svm, chi2), round 1" not in log
    assert detections(tmp_path) == detections(tiny_run.folder)


def test_a_damaged_cache_is_computed_again(tiny_run, empty_cache, tiny, tmp_path):
    mkframe.run(tiny, out=tmp_path, workers=1)
    for path in sorted(Cache.default().folder.glob("*/*.safetensors"))[::3]:
        path.write_bytes(path.read_bytes()[:-3])
    assert detections(mkframe.run(tiny, out=tmp_path, workers=1).folder) == detections(
        tiny_run.folder
    )


def test_changed_images_and_annotations_never_give_a_stale_result(
    tiny, tmp_path, write_voc, monkeypatch
):
    data = write_voc(tmp_path / "data", train=30, test=8)

    def result():
        return detections(
            mkframe.run(tiny, data=data, settings=["stages=1"], out=tmp_path, workers=1).folder
        )

    before = result()
    (data / "JPEGImages/test0.png").write_bytes((data / "JPEGImages/test1.png").read_bytes())
    other_image = result()
    for path in sorted(data.glob("Annotations/train*"))[:10]:
        path.write_text(path.read_text().replace("ball", "tent"))
    other_labels = result()
    assert before != other_image != other_labels
    monkeypatch.setenv("MKFRAME_CACHE", str(tmp_path / "cache"))
    assert result() == other_labels


def test_a_split_without_annotations_still_gets_its_detections(tiny, tmp_path, write_voc):
    data = write_voc(tmp_path / "data", train=30, test=8)
    for path in data.glob("Annotations/test*"):
        path.unlink()
    run = mkframe.run(tiny, data=data, settings=["stages=1"], out=tmp_path, workers=1)
    assert run.map is None
    assert all(text.startswith("test") for text in detections(tmp_path).values())


@pytest.mark.parametrize(
    ("setting", "slack"),
    [("exact=true", 0.675), ("stages.0.knots=null", 0.05), ("stages.0.narrow=false", 0.05)],
)
def test_the_exact_cascade_scores_as_the_fast_one(tiny_run, tiny, tmp_path, setting, slack):
    """`exact` learns other vocabularies, so its scores differ as with another seed."""
    exact = mkframe.run(tiny, settings=[setting], out=tmp_path, workers=1)
    assert exact.map == pytest.approx(tiny_run.map, abs=0.005)
    for label, fast in tiny_run.outcome.scores.matches.items():
        own = exact.outcome.scores.matches[label]
        assert own.found.scores[own.hit] == pytest.approx(fast.found.scores[fast.hit], abs=slack)


def test_the_cascade_learns_real_objects(real_data, tmp_path):
    data = real_data / "voc2007-mini"
    recipe = Path(__file__).parents[2] / "recipes/voc2007.yaml"
    settings = ["classes=[car, horse, motorbike]", "channels-=phow-color", "training.visits=1"]
    run = mkframe.run(recipe, data=data, settings=settings, out=tmp_path)
    assert run.map > 0.3
    assert min(run.ap.values()) > 0.2
    from_files = mkframe.evaluate(data, tmp_path / "detections").ap
    assert {label: from_files[label] for label in run.ap} == pytest.approx(run.ap)
