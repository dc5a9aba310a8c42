import itertools
import tracemalloc

import numpy as np
import pytest
import tifffile
from PIL import Image

from mkframe.data import images, tiff_windows
from mkframe.data.images import Scaling, digest_and_info, read_image
from mkframe.data.rasters import open_raster
from mkframe.errors import ImageError
from tests.scenes import mosaic

LAYOUTS = {
    "tiles": {"tile": (64, 96), "compression": "zlib"},
    "big": {"tile": (128, 128), "bigtiff": True, "byteorder": ">"},
    "strips": {"rowsperstrip": 7, "compression": "lzw", "predictor": True},
    "raw": {},
    "planes": {"tile": (64, 64), "planarconfig": "separate", "compression": "zstd"},
    "raw planes": {"planarconfig": "separate", "byteorder": ">"},
    "jpeg": {"tile": (64, 64), "compression": "jpeg"},
}


@pytest.fixture(scope="module")
def pixels():
    return mosaic(3, 2)[0]


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_a_window_is_that_part_of_the_whole_image(pixels, tmp_path, monkeypatch, layout, dtype):
    monkeypatch.setattr(tiff_windows, "_RAW_PIXELS", 50_000)
    deep = dtype != np.uint8 and layout != "jpeg"
    values = pixels.astype(dtype) * 4 + 9000 if deep else pixels
    values = np.moveaxis(values, 2, 0) if "planes" in layout else values
    tifffile.imwrite(tmp_path / "a.tif", values, photometric="rgb", **LAYOUTS[layout])
    whole, size = read_image(tmp_path / "a.tif", Scaling(1000))
    with open_raster(tmp_path / "a.tif") as raster:
        assert raster.windows
        for x1, y1, x2, y2 in ((0, 0, *size), (101, 33, 460, 301), (700, 350, 720, 360)):
            window = raster.read(size, (x1, y1, x2, y2)).astype(int)
            assert np.abs(window - whole[y1:y2, x1:x2]).max() <= 4 * (deep or layout == "jpeg")


@pytest.mark.parametrize("name", ["a.tif", "a.png", "a.jpg"])
@pytest.mark.parametrize("size", [(1001, 500), (503, 252), (171, 85)])
def test_a_scaled_window_lies_where_it_should(pixels, tmp_path, name, size):
    Image.fromarray(pixels).save(tmp_path / name)
    expected = np.asarray(Image.open(tmp_path / name).resize(size, Image.Resampling.BICUBIC))
    with open_raster(tmp_path / name) as raster:
        window = raster.read(size, (40, 20, size[0], 80)).astype(int)
    errors = {
        (x, y): np.abs(window[:, :-1] - expected[20 + y : 80 + y, 40 + x : size[0] - 1 + x]).mean()
        for x, y in itertools.product((-1, 0, 1), repeat=2)
    }
    assert min(errors, key=errors.get) == (0, 0) and errors[0, 0] < 2.5


def test_all_windows_share_one_contrast(tmp_path, rng):
    values = rng.integers(0, 50, (256, 512)).astype(np.uint16) + np.uint16(1000)
    values[:, 256:] += 2000
    tifffile.imwrite(tmp_path / "a.tif", values, tile=(64, 64))
    with open_raster(tmp_path / "a.tif") as raster:
        dark, bright = (raster.read(raster.size, (x, 0, x + 99, 99)) for x in (0, 300))
    assert dark.max() < 10 and bright.min() > 245


def test_a_tiff_past_the_limit_is_read_in_little_memory(tmp_path, monkeypatch):
    monkeypatch.setattr(images, "MAX_PIXELS", 10**6)
    monkeypatch.setattr(images, "DECODED_AT_ONCE", 10**6)
    monkeypatch.setattr(tiff_windows, "_BAND_PIXELS", 10**6)
    tile = np.full((256, 256, 3), 200, np.uint8)
    tiles = (tile if number % 32 < 16 else None for number in range(32 * 32))
    tifffile.imwrite(
        tmp_path / "a.tif",
        tiles,
        shape=(8192, 8192, 3),
        dtype="u1",
        tile=(256, 256),
        compression="zlib",
    )
    tracemalloc.start()
    small, size = read_image(tmp_path / "a.tif", Scaling(128))
    assert digest_and_info(tmp_path / "a.tif")[1].size == size == (8192, 8192)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8192**2 * 3 / 8
    assert (small[:, :60] == 200).all() and not small[:, 68:].any()
    monkeypatch.setattr(images, "MAX_WINDOWED_PIXELS", 10**7)
    with pytest.raises(ImageError, match="10,000,000"):
        read_image(tmp_path / "a.tif", Scaling(128))
