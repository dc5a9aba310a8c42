import dataclasses
import json
import logging
import re
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import rasterio.warp
from PIL import Image

import mkframe
from mkframe.data.tiles import Tiling, merged
from mkframe.errors import PartlyReadError
from mkframe.ops.boxes import ScoredBoxes
from mkframe.pipeline import scanning
from mkframe.pipeline.cascade import Cascade
from mkframe.pipeline.drawing import draw_detections, drawn_size, style_for
from mkframe.pipeline.tiled import tiling_of
from tests.formats import AWKWARD, voc_xml, write
from tests.scenes import METRES, ORIGIN, Brightness, blob_model, mosaic, squares, write_geotiff


@pytest.fixture
def model(tmp_path, monkeypatch, caplog):
    monkeypatch.chdir(tmp_path)
    caplog.set_level(logging.INFO, "mkframe")
    return blob_model()


@pytest.fixture
def looks(monkeypatch):
    """The size of each image or tile that a cascade is run on."""
    sizes, detect = [], Cascade.detect

    def counted(self, image, *arguments, **options):
        sizes.append(image.shape[1::-1])
        return detect(self, image, *arguments, **options)

    monkeypatch.setattr(Cascade, "detect", counted)
    return sizes


def boxes(detections):
    return sorted(tuple(round(x) for x in detection.box) for detection in detections)


@pytest.mark.parametrize("size", [(30, 20), (100, 100), (101, 180), (1000, 777)])
def test_tiles_cover_the_image_and_one_claims_each_point(size, rng):
    tiles = Tiling(100, 30).tiles(size)
    windows = np.array([tile.window for tile in tiles])
    assert (windows[:, 2:] - windows[:, :2]).max() <= 100
    assert [*windows[0, :2], *windows[-1, 2:]] == [0, 0, *size]
    corners = rng.random((500, 2)) * np.subtract(size, (30, 20))
    objects = np.hstack([corners, corners + np.array((30, 20))])
    claims = np.array([tile.claims(objects, 0) for tile in tiles])
    assert (claims.sum(axis=0) == 1).all()
    assert ((objects - windows[claims.argmax(axis=0)]) * (1, 1, -1, -1) >= 0).all()


def test_a_seam_drops_the_cut_box_and_the_other_class_but_no_neighbour():
    left, right = Tiling(100, 20).tiles((180, 100))

    def found(**rows):
        return {x: ScoredBoxes(np.array(y)[:, :4], np.array(y)[:, 4]) for x, y in rows.items()}

    first = found(a=[(85, 0, 100, 20, 0.9), (82, 40, 98, 56, 0.9)], b=[(82, 70, 98, 86, 0.6)])
    second = found(
        a=[(85, 0, 130, 20, 0.8), (82, 41, 98, 57, 0.8)],
        b=[(90, 70, 106, 86, 0.7), (82, 40, 98, 56, 0.5)],
    )
    kept = merged({left: first, right: second}, ["a", "b"])
    assert kept["a"].boxes.tolist() == [[82, 40, 98, 56], [85, 0, 130, 20]]
    assert kept["b"].scores.tolist() == pytest.approx([0.7, 0.6])


@pytest.mark.parametrize("name", ["a.png", "a.tif"])
def test_each_object_is_found_once_whatever_the_workers(model, name, caplog):
    pixels, truth = squares(2200, 1900)
    Image.fromarray(pixels).save(name, compress_level=1)
    found = model.detect(name)
    assert boxes(found) == sorted(truth)
    assert "Chose --scale native" in caplog.text
    with ThreadPoolExecutor(2) as threads:
        assert model.detect(name, workers=threads) == found == model.detect(pixels)


@pytest.mark.parametrize(
    ("size", "enlarged", "scale"),
    [((200, 160), 4, "fit"), ((900, 700), 2, "0.5"), ((900, 700), 0.5, "2")],
)
def test_the_scale_is_found_or_given(model, caplog, size, enlarged, scale):
    pixels, truth = squares(*size)
    image = Image.fromarray(pixels).resize([int(x * enlarged) for x in size])
    found = model.detect(image)
    assert f"Chose --scale {scale} " in caplog.text
    assert len(found) == len(truth)
    assert model.detect(image, scale=scale) == found


def test_an_ordinary_image_is_looked_at_once_and_so_is_a_clear_photograph(model, looks):
    image = Image.fromarray(squares(200, 160)[0])
    model.detect(image), model.detect(image.resize((2000, 1600)))
    assert looks == [(200, 160)] * 2


def test_a_few_objects_in_a_wide_scene_are_found(model):
    pixels = np.random.default_rng(0).integers(0, 9, (2000, 2000, 3), np.uint8)
    pixels[1500:1520, 300:320] = pixels[100:120, 1700:1720] = 255
    assert len(model.detect(pixels)) == 2


def test_split_evidence_names_both_counts_and_the_option(model, caplog):
    pixels = np.zeros((400, 400, 3), np.uint8)
    for x in range(10, 390, 48):
        pixels[50:76, x : x + 26] = 255  # of a usual size at both scales
    pixels[301, 11:390:150] = 255  # specks, which vanish as the image shrinks
    assert len(model.detect(pixels)) == 8
    doubt = r"8 objects at --scale fit, which was used, and 1\d at --scale native"
    assert re.search(doubt, caplog.text)


@pytest.mark.parametrize("scale", ["big", "0", "nan", -1, 1e9])
def test_a_wrong_scale_is_refused(model, scale):
    with pytest.raises(mkframe.MkframeError, match="auto, fit, native or a factor"):
        model.detect(np.zeros((9, 9)), scale=scale)


def test_a_model_without_a_resolution_fits_images_of_common_sizes(model, looks):
    old = dataclasses.replace(model, cascade=dataclasses.replace(model.cascade, resolution=None))
    pixels, truth = squares(2048, 300)
    old.detect(pixels)
    assert looks == [(200, 29)]
    assert boxes(old.detect(pixels, scale="native")) == sorted(truth)


def test_tiles_grow_only_for_channels_that_are_local(model, monkeypatch):
    wide = model.cascade.learned.model_copy(update={"reach": 60})
    cascade = dataclasses.replace(model.cascade, resolution=wide)
    assert tiling_of(cascade).side > 200
    monkeypatch.setattr(Brightness, "is_local", False)
    assert tiling_of(cascade).side == 200


def test_tiles_without_data_are_not_looked_at(model, looks):
    pixels = np.zeros((3000, 3000, 3), np.uint8)
    pixels[1000:1200, 1000:1200], truth = squares(200, 200)
    assert len(model.detect(write_geotiff("a.tif", pixels), scale="native")) == len(truth)
    assert len(looks) <= 4


def test_the_tiles_before_a_cut_are_kept(model, tmp_path, capsys, caplog):
    pixels, truth = squares(1000, 1000)
    content = write_geotiff(tmp_path / "a.tif", pixels, compression=None).read_bytes()
    (tmp_path / "a.tif").write_bytes(content[: len(content) // 2 + 9999])
    (tmp_path / "b.tif").write_bytes(content[:2000])
    with pytest.raises(PartlyReadError, match=r"a\.tif is cut short") as caught:
        model.detect("a.tif")
    assert {box for box in truth if box[3] <= 512} <= set(boxes(caught.value.detections))
    failures = mkframe.detect(model, ".", output_format="counts", draw="drawn", workers=1)
    assert len(failures) == 2 and "b.tif cannot be decoded" in caplog.text
    assert capsys.readouterr().out == f"image,square\na.tif,{len(caught.value.detections)}\n"


def test_geojson_has_map_coordinates(model, tmp_path):
    pixels, truth = squares(700, 500)
    write_geotiff("a.tif", pixels)
    for _ in range(2):  # it replaces its own result
        mkframe.detect(model, "a.tif", output_format="geojson", out="a.geojson", workers=1)
    content = json.loads((tmp_path / "a.geojson").read_text())
    assert content["crs"]["properties"]["name"] == "urn:ogc:def:crs:EPSG::32612"
    rings = np.array([x["geometry"]["coordinates"][0] for x in content["features"]])
    corners = (rings[:, [0, 2]] - ORIGIN) / (METRES, -METRES)
    assert sorted(map(tuple, corners.reshape(-1, 4).tolist())) == sorted(truth)
    assert content["features"][0]["properties"] == {
        "image": "a.tif",
        "label": "square",
        "score": 0.99,
    }

    write_geotiff("b.tif", pixels, epsg=32613)
    mkframe.detect(model, ".", output_format="geojson", out="a.geojson", workers=1)
    both = json.loads((tmp_path / "a.geojson").read_text())
    first, last = (both["features"][n]["geometry"]["coordinates"][0][0] for n in (0, len(truth)))
    expected = np.ravel(rasterio.warp.transform("EPSG:32612", "EPSG:4326", *rings[0, :1].T))
    assert "crs" not in both and first == pytest.approx(expected, abs=1e-8)
    assert last == pytest.approx(expected + np.array((6, 0)), abs=1e-8)

    Image.fromarray(pixels).save("c.png")
    with pytest.raises(mkframe.MkframeError, match=r"no place on the map: c\.png"):
        mkframe.detect(model, ".", output_format="geojson", workers=1)


def test_a_missing_extra_gives_its_install_command(model, monkeypatch):
    Image.new("RGB", (9, 9)).save("a.png")
    for library in ("rasterio", "av"):
        monkeypatch.setitem(sys.modules, library, None)
    with pytest.raises(mkframe.MkframeError, match=r"mkframe\[geo\]"):
        mkframe.detect(model, "a.png", output_format="geojson")
    with pytest.raises(mkframe.MkframeError, match=r"mkframe\[video\]"):
        mkframe.detect(model, "a.mp4")


def test_an_interrupted_run_continues(trained, tmp_path, looks, monkeypatch):
    monkeypatch.setattr(scanning, "MANY_TILES", 2)
    monkeypatch.setattr(scanning, "_TILES_AT_ONCE", 1)
    path = write_geotiff(tmp_path / "a.tif", mosaic(9, 5)[0])
    expected, tiles = trained.model.detect(path, scale=1), len(looks)
    detect = Cascade.detect

    def interrupted(*arguments, **options):
        if len(looks) == tiles + 3:
            raise KeyboardInterrupt
        return detect(*arguments, **options)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Cascade, "detect", interrupted)
        trained.model.detect(path, scale=1)
    assert trained.model.detect(path, scale=1) == expected != []
    assert len(looks) == 2 * tiles > 6


def test_a_trained_model_scores_alike_on_scenes_their_mosaic_and_their_enlargements(
    trained, tmp_path
):
    pixels, objects = mosaic(4, 4)
    objects = [(AWKWARD.get(label, label), np.array(box)) for label, box in objects]

    def save(name, image, own):
        write(tmp_path / f"{name}.xml", voc_xml(own))
        image.save(tmp_path / f"{name}.png", compress_level=1)

    save("mosaic/a", Image.fromarray(pixels), objects)
    for row, column in np.ndindex(4, 4):
        corner = np.tile((240 * column, 180 * row), 2)
        scene = Image.fromarray(pixels).crop((corner + np.array((0, 0, 240, 180))).tolist())
        own = [
            (x, box - corner)
            for x, box in objects
            if (box[0] // 240, box[1] // 180) == (column, row)
        ]
        save(f"scenes/{row}{column}", scene, own)
        save(f"enlarged/{row}{column}", scene.resize((720, 540)), [(x, 3 * y) for x, y in own])
    aps = {x.name: mkframe.evaluate(x, trained.model, workers=1).map for x in tmp_path.iterdir()}
    assert min(aps.values()) > aps["scenes"] - 0.1 > 0.4
    assert (
        mkframe.evaluate(tmp_path / "mosaic", trained.model, scale="fit").map < aps["mosaic"] - 0.2
    )
    mkframe.detect(trained.model, tmp_path / "mosaic", min_score=0, out=tmp_path / "a.jsonl")
    assert mkframe.evaluate(tmp_path / "mosaic", tmp_path / "a.jsonl").map == pytest.approx(
        aps["mosaic"], abs=0.002
    )


def test_a_drawing_suits_the_density_and_leaves_the_objects_visible(model):
    def drawn(width, height, step):
        pixels, _ = squares(width, height, step)
        found = model.detect(pixels, scale="native")
        size = drawn_size((width, height), found)
        return size, style_for(found, (width, height), size), pixels, found

    assert drawn(600, 400, 150)[:2] == ((600, 400), "captions")
    assert drawn(12_000, 100, 37)[:2] == ((4000, 33), "dots")
    size, style, pixels, found = drawn(600, 400, 37)
    image = np.asarray(draw_detections(pixels, size, found, model.classes, style))
    centres = [image[int(y1 + y2) // 2, int(x1 + x2) // 2] for _, _, (x1, y1, x2, y2) in found]
    assert style == "boxes" and np.mean(np.min(centres, axis=1) == 255) > 0.95
    assert (image != pixels).any(axis=2).mean() > 0.03
