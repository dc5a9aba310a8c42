"""Small data sets with one oddity each. Beside each, `expected.json` says what it holds."""

import json

import numpy as np
import pytest

from mkframe.api import MkframeError
from mkframe.recipe.sources import recognise
from mkframe.recipe.splits import read_split

INSIDE = {
    "yaml-path-elsewhere": "cfg/data.yaml",
    "yolo-predictions": "data",
    "zip-archive": "export.zip",
}
REFUSED = {
    "coco-same-name-twice": "file name repeats.*a.jpg",
    "csv-windows-1252": "UTF-8",
    "voc-gbk-path": "UTF-8",
    "zip-archive": "unpack",
}


def check_case(case, registry):
    def read(split):
        source = recognise(case / INSIDE.get(case.name, ""), registry)
        return read_split(source.at(split), need_images=True).records

    if case.name in REFUSED:
        with pytest.raises(MkframeError, match=REFUSED[case.name]):
            read("all")
        return
    expected, records = json.loads((case / "expected.json").read_bytes()), read("all")
    found = [(record.path, item) for record in records for item in record.objects]
    assert len(found) == len(expected["objects"])
    for image, label, *box in expected["objects"]:
        assert any(
            path.match(image) and item.label == label and np.allclose(item.box, box, atol=0.01)
            for path, item in found
        )
    negatives = [record.path for record in records if not record.objects]
    assert len(negatives) == len(expected.get("negatives", ()))
    assert all(any(x.match(name) for x in negatives) for name in expected.get("negatives", ()))
    for split, images in expected.get("splits", {}).items():
        assert len(read(split)) == images


def test_each_odd_data_set_gives_its_objects_or_a_clear_refusal(real_data, registry):
    cases = [path.parent for path in sorted(real_data.glob("odd/*/expected.json"))]
    assert cases
    for case in cases:
        try:
            check_case(case, registry)
        except (AssertionError, MkframeError) as error:
            error.add_note(f"in {case.name}")
            raise
