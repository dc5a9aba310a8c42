import json
import os
import shutil
import subprocess
import sys

import pytest

from mkframe.data import boxes_of


def test_help_loads_no_numerical_library():
    code = "import sys, mkframe.cli.main; print({'numpy', 'pydantic', 'rich'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_plugins_are_listed_with_documented_options(command):
    listing = json.loads(command("list-plugins", "--json").stdout)
    assert listing["broken"] == {}
    assert {item["kind"] for item in listing["components"]} == {
        "channel", "proposer", "kernel", "classifier", "rescorer", "dataset",
    }  # fmt: skip
    for item in listing["components"]:
        assert item["summary"]
        assert all(option["description"] for option in item["options"].values()), item["name"]
    assert "jumping-window" in command("list-plugins").stdout


def test_run_ends_with_the_tables(command, tiny, tiny_run, tmp_path):
    printed = command("run", tiny, "--workers", 1, cwd=tmp_path).stdout
    assert f"{100 * tiny_run.map:.1f}" in printed
    assert (tmp_path / "runs/tiny/report.html").exists()


def test_detections_score_the_same_from_the_model_and_from_json_lines(
    command, tiny_run, tmp_path, write_voc
):
    data = write_voc(tmp_path / "data", test=16)
    (tmp_path / "found.jsonl").write_text(
        command("detect", tiny_run.folder, data / "JPEGImages").stdout
    )
    for source in (tiny_run.folder / "model", tmp_path / "found.jsonl"):
        ap = json.loads(command("evaluate", data, source, "--json").stdout)["ap"]
        assert {label: ap[label] for label in tiny_run.ap} == pytest.approx(tiny_run.ap)


def test_evaluating_on_training_images_says_so(command, tiny_run, tmp_path, write_voc):
    data = write_voc(tmp_path / "data", train=3)
    for number in range(3):
        shutil.copy(
            tiny_run.outcome.recipe.data.train.read().records[number].path,
            data / f"JPEGImages/train{number}.png",
        )
    assert "learned from 3 of these images" in command("evaluate", data, tiny_run.folder).stderr


def test_a_class_name_prints_on_any_terminal(command, tmp_path, write_voc):
    data = write_voc(tmp_path / "data", {"ball": "bäll"}, test=6)
    (tmp_path / "none.jsonl").touch()
    plain = os.environ | {"PYTHONIOENCODING": "ascii"}
    assert r"b\xe4ll" in command("evaluate", data, tmp_path / "none.jsonl", env=plain).stdout


def test_a_bad_image_is_named_and_the_others_go_on(command, tiny_run, tmp_path):
    record = next(x for x in tiny_run.outcome.test.records if len(boxes_of(x.objects, "ball")))
    for name in ("a/same.png", "b/same.png"):
        (tmp_path / name).parent.mkdir()
        shutil.copy(record.path, tmp_path / name)
    (tmp_path / "a/empty.jpg").touch()
    (tmp_path / "a/readme.txt").touch()
    done = command(
        "detect",
        tiny_run.folder,
        "a",
        "b",
        "--min-score",
        -0.9,
        "--draw",
        "drawn",
        status=1,
        cwd=tmp_path,
    )
    found = list(map(json.loads, done.stdout.splitlines()))
    assert "empty.jpg cannot be decoded" in done.stderr
    assert len({item["image"] for item in found}) == len(list((tmp_path / "drawn").iterdir())) == 2
    assert min(item["score"] for item in found) >= -0.9


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", "dem"], "Did you mean 'demo'"),
        (["run", "demo", "--set", "classes=[bal]"], "Did you mean 'ball'"),
        (["run", "demo", "--data", "nowhere"], "does not exist"),
        (["run", "voc2008", "--workers", "1"], "Get it by hand"),
        (["ablate", "demo"], "nothing to compare"),
        (["detect", ".", "a.jpg"], "is not a model"),
        (["evaluate", ".", "a.jsonl"], "no data set"),
    ],
)
def test_a_mistake_gets_a_message_and_no_traceback(command, tmp_path, arguments, message):
    assert message in command(*arguments, status=1, cwd=tmp_path).stderr
