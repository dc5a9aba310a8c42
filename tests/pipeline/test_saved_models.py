"""Every later version must open these models, and find what they found when they were saved."""

import json

import pytest

import mkframe


@pytest.mark.parametrize("name", ["cascade", "default"])
@pytest.mark.parametrize("saved_again", [False, True])
def test_a_model_of_format_1_finds_what_it_found(saved_models, name, saved_again, tmp_path):
    expected = json.loads((saved_models / f"{name}.json").read_text("utf-8"))
    model = mkframe.load(saved_models / name)
    if saved_again:
        model.save(tmp_path)
        model = mkframe.load(tmp_path)
    found = model.detect(saved_models / "scene.png", min_score=0.5)
    assert [label for label, _, _ in found] == [label for label, _, _ in expected] != []
    for (_, score, box), (_, old_score, old_box) in zip(found, expected, strict=True):
        assert score == pytest.approx(old_score, abs=0.02)
        assert box == pytest.approx(old_box, abs=0.5)
