import csv

import pytest

import mkframe


def test_variants_share_work_and_are_compared_with_the_first(tiny_run, tiny, tmp_path):
    vary = ["stages=2,1", "rescorers=[{use: nms, overlap: 0.2}],[]"]
    ablation = mkframe.ablate(tiny, vary, out=tmp_path, workers=1)
    runs = list(ablation.runs.values())
    assert len(runs) == 4
    assert not any("fitting" in payer for run in runs for payer in run.outcome.core_seconds)
    assert [runs[0].map, runs[2].map] == [s.map for s in tiny_run.outcome.stage_scores.values()][
        ::-1
    ]
    with (tmp_path / "ablation.csv").open(encoding="utf-8-sig") as file:
        first, unsuppressed, *_ = (row for row in csv.DictReader(file) if row["class"] == "(mean)")
    assert (first["difference"], unsuppressed["settings"]) == ("", "stages=2 rescorers=[]")
    low, difference, high = (float(unsuppressed[key]) for key in ("low", "difference", "high"))
    assert difference == pytest.approx(runs[1].map - runs[0].map, abs=1e-6)
    assert low < difference < high <= 0


def test_every_variant_is_checked_before_any_work(tiny, tmp_path):
    with pytest.raises(mkframe.MkframeError, match="Did you mean 'hellinger'"):
        mkframe.ablate(tiny, "stages.0.kernel=chi2,helinger", out=tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_a_recipe_can_list_its_variants(tiny_run, tiny, tmp_path):
    recipe = {"extends": str(tiny), "variants": {"whole": [], "short": "stages=1"}}
    assert list(mkframe.ablate(recipe, out=tmp_path, workers=1).runs) == ["whole", "short"]


def test_variants_of_the_proposer_are_compared_by_recall(tiny_run, tiny, command, tmp_path):
    vary = ["--set", "stages=[]", "--vary", "proposer.keep=400,1"]
    printed = command("ablate", tiny, *vary, "--out", tmp_path, "--workers", 1).stdout
    many, one = (line.split()[1] for line in printed.partition("recall")[2].splitlines()[3:5])
    recall = tiny_run.outcome.diagnosis.proposal_recall()["0.5"]
    assert float(one) < float(many) == pytest.approx(50 * sum(recall.values()), abs=0.05)
    assert "Mean recall of the candidates" in (tmp_path / "report.html").read_text("utf-8")
