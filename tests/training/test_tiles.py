import logging
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import mkframe
from mkframe.data.annotations import Object, Record, Split, boxes_of
from mkframe.data.tiles import Tiling
from mkframe.learning import may_be_negative
from mkframe.pipeline.resolution import Resolution
from mkframe.recipe.schema import load_recipe
from mkframe.runtime.cache import Cache
from mkframe.runtime.workers import Workers
from mkframe.training import tiles
from mkframe.training.tiles import TiledSplit, tile_objects, with_tiles
from tests.formats import voc_xml, write
from tests.scenes import mosaic, squares, write_geotiff

QUICK = [
    "channels=[color-names, hog]",
    "proposer.steps=100",
    "stages.0.steps=60",
    "training.folds=2",
]


def test_a_cut_object_is_neither_an_example_nor_a_negative():
    left, right = Tiling(100, 20).tiles((180, 100))
    objects = [Object("a", (90, 10, 130, 50)), Object("a", (82, 60, 96, 74))]
    sliver, whole = tile_objects(objects, left)
    assert (sliver.box, sliver.difficult, whole.difficult) == ((90, 10, 100, 50), True, False)
    boxes = np.array([[92, 12, 100, 24], [40, 10, 80, 50]], float)
    assert may_be_negative(boxes, [sliver, whole]).tolist() == [False, True]
    assert [x.difficult for x in tile_objects(objects, right)] == [False, True]


@pytest.mark.parametrize(
    ("images", "side", "box", "setting", "zoom"),
    [
        (9, 4000, 200, "seed=0", None),
        (9, 4000, 40, "seed=0", 0.8),
        (9, 4000, 40, "tile_zoom=null", None),
        (9, 4000, 40, "suit_data=false", None),
        (9, 200, 3, "seed=0", None),
        (1, 1000, 40, "seed=0", 0.8),
    ],
)
def test_tiles_are_for_small_boxes_and_single_images(registry, images, side, box, setting, zoom):
    objects = (Object("a", (0, 0, box, box)),) * 20
    records = [Record("", None, objects, (side, side), digest=str(n)) for n in range(images)]
    assert with_tiles(load_recipe("default", [setting], registry), records, ["a"]).tile_zoom == zoom


def test_each_object_is_an_example_once_and_empty_tiles_are_sampled(
    registry, tmp_path, monkeypatch
):
    monkeypatch.setattr(tiles, "EMPTY_TILES", 3)
    pixels = np.random.default_rng(0).integers(0, 9, (1500, 1500, 3), np.uint8)
    pixels[:400, :400], boxes = squares(400, 400)
    path = write_geotiff(tmp_path / "a.tif", pixels, compression=None)
    records = (Record("a", path, tuple(Object("a", x) for x in boxes), (1500, 1500), digest="a"),)
    recipe = load_recipe("default", ["tile_zoom=1", "image_size=200"], registry)
    resolution = Resolution.of(records, ["a"], 1.0)
    cut = TiledSplit.of(
        Split("all", Path(), records), recipe, resolution, Cache(tmp_path), Workers()
    )
    examples = []
    for record in cut.tiles.records:
        own = boxes_of([x for x in record.objects if not x.difficult]).astype(int)
        examples += (own + cut.places[record.id].tile.origin).tolist()
        tile = np.asarray(Image.open(record.path))
        assert all(tile[y1:y2, x1:x2].min() == 255 for x1, y1, x2, y2 in own)
    assert sorted(map(tuple, examples)) == sorted(boxes)
    assert len({x.group for x in cut.tiles.records}) == len(cut.tiles.records) <= 2 * 9 + 3


def labelled_mosaic(folder, columns, rows):
    pixels, objects = mosaic(columns, rows, folder.name)
    write(folder / "a.xml", voc_xml([("thing", box) for _, box in objects]))
    Image.fromarray(pixels).save(folder / "a.png", compress_level=1)
    return folder


def test_one_image_is_a_data_set(tmp_path, caplog):
    caplog.set_level(logging.INFO, "mkframe")
    data = labelled_mosaic(tmp_path / "one", 6, 6)
    run = mkframe.train(data, tmp_path / "model", settings=QUICK, workers=1)
    assert "tiles of up to" in caplog.text
    assert run.outcome.test.name == "out-of-fold" and run.map > 0.5
    for size in ((2, 1), (3, 9)):
        other = labelled_mosaic(tmp_path / str(size), *size)
        assert mkframe.evaluate(other, run.model, workers=1).map > 0.5


def test_training_scores_large_test_images_as_evaluate_does(tmp_path):
    labelled_mosaic(tmp_path / "data/train", 5, 5), labelled_mosaic(tmp_path / "data/test", 8, 2)
    run = mkframe.train(tmp_path / "data", tmp_path / "model", settings=QUICK, workers=1)
    assert run.map == mkframe.evaluate(tmp_path / "data", tmp_path / "model", workers=1).map > 0.5
