import base64
import io

import numpy as np
import pytest
from PIL import Image

from mkframe.api import Object, Record
from mkframe.evaluation import Found
from mkframe.evaluation.error_analysis import analyse_errors
from mkframe.evaluation.precision_recall import score
from mkframe.report import gallery, overview

CAT, DOG, NOTHING = (300, 200, 500, 400), (1200, 600, 1500, 800), (800, 100, 900, 200)


@pytest.fixture
def chooser(tmp_path):
    """The cat is found, the dog is called a cat, and so is a patch of background."""
    image = Image.new("L", (1600, 900))
    for box in (CAT, DOG):
        image.paste(255, box)
    image.save(tmp_path / "a.png")
    records = [Record("a", tmp_path / "a.png", (Object("cat", CAT), Object("dog", DOG)))]
    cats = Found.from_rows([(0, 0.9, *NOTHING), (0, 0.8, *CAT), (0, 0.7, *DOG), (0, 0.1, *CAT)])
    scores = score({"cat": cats, "dog": Found.from_rows([])}, records, "area")
    return gallery.Chooser(analyse_errors(scores, {"cat": 0.5, "dog": 0.5}), records)


def test_the_headline_counts_at_the_thresholds(chooser):
    figures = {name: value for name, value, _ in overview.headline(chooser.analysis)}
    assert list(figures.values()) == ["25.0", "25.0", "33.3", "50.0", "3"]


def test_each_mistake_is_shown_under_its_name(chooser):
    def captions(groups):
        return {x: [item.caption for item in group] for x, group in groups.items() if group}

    assert captions(chooser.of_class("cat")) == {
        "Best hits": ["hit: cat 0.80"],
        "Possibly unlabelled": ["background: cat 0.90"],
        "Worst false positives": ["class: cat 0.70, on dog"],
    }
    assert captions(chooser.of_class("dog")) == {"Largest misses": ["missed"]}
    worst = captions(chooser.overview())["Images with the most mistakes"]
    assert worst == ["1 hit, 2 false, 1 missed"]


def test_outlines_lie_on_their_objects_in_crops_and_whole_images(chooser):
    pictures = gallery.pictures(chooser.of_class("dog") | chooser.overview())
    for title in ("Largest misses", "Images with the most mistakes"):
        (picture,) = pictures[title]
        pixels = np.asarray(Image.open(io.BytesIO(base64.b64decode(picture.address[23:]))))
        x1, y1, x2, y2 = picture.outlines[0].box.round().astype(int)
        assert pixels[y1 + 2 : y2 - 2, x1 + 2 : x2 - 2].min() > 200
        assert pixels[[y1 - 3, y2 + 3], x1:x2].max() < 50
        assert pixels[y1:y2, [x1 - 3, x2 + 3]].max() < 50


def test_of_many_classes_the_matrix_keeps_those_with_the_most_mistakes(chooser, monkeypatch):
    monkeypatch.setattr(overview, "MOST_CLASSES", 1)
    confusion = overview.confusion(chooser.analysis)
    assert (confusion.classes, confusion.left_out) == (["cat"], 1)
    assert confusion.counts == [[1, 0], [1, 0]]
