import json

import numpy as np
import pytest

import mkframe
from mkframe.api import Kernel
from mkframe.runtime import seeded_rng
from mkframe_builtins.datasets import Voc
from tests.formats import voc_xml, write, write_data

SETTINGS = ["channels=[{use: color-names, colors: 24}, hog]"]
NEEDS = {"crate": "ball", "tent": "star"}


@pytest.fixture(scope="module")
def planted(tmp_path_factory):
    """A crate counts only beside a ball, and a tent only beside a star. The detector is blind."""
    folder = write_data("voc", tmp_path_factory.mktemp("planted"), train=260, test=100)
    for split in ("train", "test"):
        rng, results = seeded_rng(split), []
        for record in Voc(path=folder, split=split).read().records:
            present = {item.label for item in record.objects}
            real = [x[:2] for x in record.objects if NEEDS.get(x.label, x.label) in present]
            write(folder / f"Annotations/{record.id}.xml", voc_xml(real))
            found = [(x.label, x.box, rng.normal(1)) for x in record.objects]
            for label in ("ball", "star", "kite"):
                x, y = rng.uniform(0, 120, 2).round()
                found += [(label, (x, y, x + 30, y + 30), rng.normal(-2))] * (rng.random() < 0.4)
            results += [
                {
                    "image": f"{record.id}.png",
                    "label": x,
                    "score": score,
                    "box": box,
                    "id": len(results) + n,
                }
                for n, (x, box, score) in enumerate(found)
            ]
        write(folder / f"{split}.jsonl", "\n".join(map(json.dumps, results)))
    return folder


@pytest.fixture(scope="module")
def model(planted, own_folders):
    return mkframe.rescore_fit(
        planted,
        planted / "train.jsonl",
        planted / "model",
        split="train",
        settings=SETTINGS,
        workers=1,
    )


def rescored(model, data, path, out):
    mkframe.rescore_apply(model, data, path, out, split="test", workers=1)
    return mkframe.evaluate(data, out, split="test").ap


def test_the_graph_finds_the_planted_dependencies_and_leaves_the_kite_apart(model, planted):
    arrows = model.cascade.steps[0].graphs()["Dependencies"].arrows
    for target, source in NEEDS.items():
        assert (
            max((x for x in arrows if x.target == target), key=lambda x: x.weight).source == source
        )
    assert {(x.source, x.target) for x in arrows} == {(x, y) for y, x in NEEDS.items()}
    assert '"ball" -> "crate"' in (planted / "model/dependencies.dot").read_text()


def test_context_helps_where_it_matters_and_does_no_harm_elsewhere(model, planted, tmp_path):
    before = mkframe.evaluate(planted, planted / "test.jsonl").ap
    after = rescored(model, planted, planted / "test.jsonl", tmp_path / "new.jsonl")
    assert all(after[label] > before[label] + 0.2 for label in NEEDS)
    assert all(after[label] >= before[label] - 0.005 for label in before)


def test_the_papers_joint_score_beats_the_single_class_detector(planted, tmp_path):
    settings = [*SETTINGS, "rescorers.0={score: false, rounds: 1, working_set: 90}"]
    model = mkframe.rescore_fit(
        planted,
        planted / "train.jsonl",
        tmp_path / "m",
        split="train",
        settings=settings,
        workers=1,
    )
    before = mkframe.evaluate(planted, planted / "test.jsonl").ap
    after = rescored(model, planted, planted / "test.jsonl", tmp_path / "new.jsonl")
    assert all(after[label] > before[label] + 0.1 for label in NEEDS)


def joint_graph(planted, out, options):
    settings = [*SETTINGS, f"rescorers.0={{score: false, working_set: 200, {options}}}"]
    model = mkframe.rescore_fit(
        planted, planted / "train.jsonl", out, split="train", settings=settings, workers=1
    )
    return {x[:2] for x in model.cascade.steps[0].graphs()["Dependencies"].arrows}


def test_other_classes_with_a_low_factor_get_no_weight(planted, tmp_path):
    assert joint_graph(planted, tmp_path / "a", "other_classes: 1") >= {("ball", "crate")}
    assert joint_graph(planted, tmp_path / "b", "other_classes: 0.01") == set()


def test_learning_from_objects_needs_no_hit_of_the_detector(planted, tmp_path):
    lines = map(json.loads, (planted / "train.jsonl").read_text().splitlines())
    write(tmp_path / "bad.jsonl", "\n".join(json.dumps(x | {"box": [0, 0, 4, 4]}) for x in lines))
    settings = [*SETTINGS, "rescorers.0={score: false, working_set: 200, learn_from: objects}"]
    model = mkframe.rescore_fit(
        planted, tmp_path / "bad.jsonl", tmp_path / "m", split="train", settings=settings, workers=1
    )
    assert all(model.cascade.steps[0].state.shared["machines"])
    assert rescored(model, planted, planted / "test.jsonl", tmp_path / "new.jsonl")["kite"] > 0.9


def test_a_perfect_detector_keeps_its_order(planted, tmp_path):
    for split in ("train", "test"):
        lines = list(map(json.loads, (planted / f"{split}.jsonl").read_text().splitlines()))
        truth = {
            r.id: {x.box for x in r.objects} for r in Voc(path=planted, split=split).read().records
        }
        for line in lines:
            line["score"] += 20 * (tuple(line["box"]) in truth[line["image"][:-4]])
        write(tmp_path / f"{split}.jsonl", "\n".join(map(json.dumps, lines)))
    model = mkframe.rescore_fit(
        planted,
        tmp_path / "train.jsonl",
        tmp_path / "m",
        split="train",
        settings=SETTINGS,
        workers=1,
    )
    assert set(
        rescored(model, planted, tmp_path / "test.jsonl", tmp_path / "new.jsonl").values()
    ) == {1}


def test_each_format_comes_back_with_only_its_scores_changed(model, planted, tmp_path, command):
    lines = list(map(json.loads, (planted / "test.jsonl").read_text().splitlines()))
    results = [
        {
            "image_id": x["image"][:-4],
            "category_id": model.classes.index(x["label"]) + 1,
            "id": x["id"],
        }
        | {"bbox": [*x["box"][:2], *np.subtract(x["box"][2:], x["box"][:2])], "score": x["score"]}
        for x in lines
    ]
    write(tmp_path / "coco.json", json.dumps(results))
    for label in model.classes:
        rows = [
            (x["image"][:-4], x["score"], *np.add(x["box"], (1, 1, 0, 0)))
            for x in lines
            if x["label"] == label
        ]
        write(
            tmp_path / f"voc/comp4_det_test_{label}.txt",
            "".join(" ".join(map(str, row)) + "\n" for row in rows),
        )

    expected = rescored(model, planted, planted / "test.jsonl", tmp_path / "new.jsonl")
    assert rescored(model, planted, tmp_path / "coco.json", tmp_path / "new.json") == expected
    command(
        "rescore", "apply", planted / "model", planted, tmp_path / "voc", "--out", tmp_path / "new"
    )
    assert mkframe.evaluate(planted, tmp_path / "new").ap == expected

    table = [
        ";".join(map(str, (x["image"], x["label"], x["score"], *np.add(x["box"], (1, 1, 0, 0)))))
        for x in lines
    ]
    write(tmp_path / "a.csv", "\n".join(["Filename;Class;Score;xmin;ymin;xmax;ymax", *table]))
    assert rescored(model, planted, tmp_path / "a.csv", tmp_path / "new.csv") == expected

    new_lines = map(json.loads, (tmp_path / "new.jsonl").read_text().splitlines())
    for old, new in (
        (lines, new_lines),
        (results, json.loads((tmp_path / "new.json").read_text())),
    ):
        assert [x | {"score": 0} for x in old] == [x | {"score": 0} for x in new]
    for path in (tmp_path / "voc").iterdir():
        old, new = (np.loadtxt(x, str) for x in (path, tmp_path / "new" / path.name))
        assert (old == new).all(axis=0).tolist() == [True, False, True, True, True, True]


def test_only_kernels_with_a_weight_are_computed(model, planted, tmp_path, monkeypatch):
    calls, matrix = [], Kernel.matrix
    monkeypatch.setattr(Kernel, "matrix", lambda *given: calls.append(1) or matrix(*given))
    line = {"image": "test0.png", "label": "crate", "score": 1, "box": [5, 5, 60, 60]}
    write(tmp_path / "one.jsonl", json.dumps(line))
    rescored(model, planted, tmp_path / "one.jsonl", tmp_path / "new.jsonl")
    weights = model.cascade.steps[0].state.read()["machines"][model.classes.index("crate")][
        "weights"
    ]
    assert len(calls) - 1 == np.count_nonzero(weights) < len(weights)  # one is for the scene
    assert weights.sum() == pytest.approx(1)


def test_mistakes_are_refused_and_nothing_is_lost(model, planted, tiny_run):
    found = planted / "test.jsonl"
    with pytest.raises(mkframe.MkframeError, match="would replace"):
        mkframe.rescore_apply(model, planted, found, found)
    with pytest.raises(mkframe.MkframeError, match="is a detector"):
        mkframe.rescore_apply(tiny_run.model, planted, found, planted / "x.jsonl")
    with pytest.raises(mkframe.MkframeError, match="only rescores"):
        model.detect(planted / "JPEGImages/test0.png")


def test_the_papers_recipe_learns_from_text_annotations_and_draws_its_graph(tmp_path):
    data = write_data("pascal-text", tmp_path / "VOC2006", train=50, val=40, test=30)
    settings = ["channels.0={words: 200, samples: 8000}", "proposer.negatives=40"]
    run = mkframe.run(
        "joint-voc2006", data=data, settings=settings, out=tmp_path / "run", workers=1
    )
    assert run.map >= run.outcome.stage_scores["subwindow-search"].map > 0.4
    assert 'class="graph"' in (run.folder / "report.html").read_text("utf-8")
