import struct
import zlib

import cv2
import numpy as np
import pytest
import tifffile
from PIL import Image, ImageFile, ImageOps

from mkframe.data.images import Scaling, image_info, image_size, page_path, read_image
from mkframe.data.rasters import open_raster
from mkframe.errors import ImageError


@pytest.mark.parametrize(
    ("mode", "name", "kind"),
    [("RGBA", "a.png", "PNG"), ("RGB", "ä b.JPG", "PNG"), ("CMYK", "a.tif", "TIFF")],
)
def test_other_modes_and_names_give_the_rgb_image(tmp_path, scene, mode, name, kind):
    Image.fromarray(scene).convert(mode).save(tmp_path / name, kind)
    np.testing.assert_array_equal(read_image(tmp_path / name, Scaling(500))[0], scene)


def test_sixteen_bits_are_scaled_not_clipped(tmp_path, scene):
    Image.fromarray(scene[..., 0].astype(np.uint16) * 257).save(tmp_path / "a.png")
    np.testing.assert_array_equal(
        read_image(tmp_path / "a.png", Scaling(500))[0][..., 1], scene[..., 0]
    )


@pytest.mark.parametrize("suffix", ["png", "tif", "jpg", "avif"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_an_image_is_read_as_it_is_displayed(tmp_path, scene, orientation, suffix):
    path, exif = tmp_path / f"a.{suffix}", Image.Exif()
    exif[274] = orientation
    Image.fromarray(scene).save(path, exif=exif)
    with Image.open(path) as image:
        displayed = ImageOps.exif_transpose(image)
    pixels, size = read_image(path, Scaling(500))
    np.testing.assert_array_equal(pixels, displayed)
    assert size == displayed.size == image_size(path)[0]


def test_a_large_photograph_is_scaled_down(tmp_path):
    Image.new("RGB", (6000, 4000), "red").save(tmp_path / "a.jpg")
    pixels, size = read_image(tmp_path / "a.jpg", Scaling(500))
    assert (pixels.shape, size) == ((333, 500, 3), (6000, 4000))


def test_a_jpeg_cut_short_is_used(tmp_path, scene):
    path = tmp_path / "a.jpg"
    Image.fromarray(scene).save(path)
    whole = read_image(path, Scaling(500))[0]
    path.write_bytes(path.read_bytes()[:-800])
    np.testing.assert_array_equal(read_image(path, Scaling(500))[0][:50], whole[:50])


def test_too_many_pixels_are_refused_from_the_header(tmp_path):
    header = b"IHDR" + struct.pack(">IIBBBBB", 12_000, 12_000, 8, 2, 0, 0, 0)
    chunk = struct.pack(">I", 13) + header + struct.pack(">I", zlib.crc32(header))
    (tmp_path / "a.png").write_bytes(b"\x89PNG\r\n\x1a\n" + chunk + b"\0\0\0\0IDAT")
    with pytest.raises(ImageError, match="Scale it down"):
        read_image(tmp_path / "a.png", Scaling(500))


def pixels_of(source):
    return read_image(source, Scaling(500))[0]


def test_an_8_bit_picture_in_a_wider_type_is_given_back(scene):
    dim = scene // 4
    for array in (dim / 255, dim.astype(np.uint16) * 257, dim.astype(np.uint16) << 8):
        np.testing.assert_array_equal(pixels_of(array), dim)
    for array in (scene.astype(float), scene.astype(int), np.dstack([scene, scene])):
        np.testing.assert_array_equal(pixels_of(array), scene)


def test_arrays_that_are_no_image_are_refused(scene):
    for array in (scene.transpose(2, 0, 1), scene[:0], scene[None], scene.astype(complex)):
        with pytest.raises(ImageError):
            pixels_of(array)


@pytest.fixture
def ramp():
    """Black to white, with enough of both that none is clipped."""
    row = np.arange(-20, 276).clip(0, 255).astype(np.uint8)
    return np.tile(np.stack([row, row[::-1], row // 2], axis=1), (40, 1, 1))


@pytest.mark.parametrize(
    ("dtype", "gain", "offset", "suffix"),
    [
        ("uint16", 4, 0, "png"),
        ("uint16", 16, 0, "tif"),
        ("uint16", 16, 0, "jp2"),
        ("uint16", 2, 7500, "pnm"),
        ("int16", 8, -1000, "tif"),
        ("int32", 1000, 10**9, "tif"),
        ("float32", 0.01, 293, "tif"),
        ("float64", 1e-9, 0, "tif"),
    ],
)
@pytest.mark.parametrize("bands", [[0], [0, 1, 2]])
def test_measurements_get_full_contrast_in_files_and_arrays(
    tmp_path, ramp, dtype, gain, offset, suffix, bands
):
    path, values = tmp_path / f"a.{suffix}", (ramp[..., bands] * float(gain) + offset).astype(dtype)
    if suffix == "tif":
        tifffile.imwrite(path, values.squeeze(), compression="lzw", photometric=1 + len(bands) // 3)
    else:
        cv2.imwrite(str(path), values[..., ::-1], [cv2.IMWRITE_JPEG2000_COMPRESSION_X1000, 1000])
    for source in (path, values):
        np.testing.assert_allclose(pixels_of(source)[..., bands], ramp[..., bands], atol=1)


def test_hot_pixels_and_missing_values_do_not_set_the_range(tmp_path, ramp):
    values = ramp[..., 0] * np.float32(2) + 7500
    values[0, :3], values[1], values[2] = 65535, np.nan, -9999
    tifffile.imwrite(tmp_path / "a.tif", values, extratags=[(42113, "s", 0, "-9999")])
    np.testing.assert_array_equal(pixels_of(tmp_path / "a.tif")[3:, :, 0], ramp[3:, :, 0])


def test_an_empty_frame_is_not_stretched_into_noise(rng):
    frame = rng.normal(7500, 5, (100, 100)).astype(np.float32)
    assert pixels_of(frame).std() == pytest.approx(12, rel=0.1)
    frame[:3, :3] = 9000
    assert pixels_of(frame)[:3, :3].min() == 255


@pytest.mark.parametrize("planar", ["contig", "separate"])
def test_the_first_three_bands_are_read(tmp_path, scene, planar):
    values = np.dstack([scene, scene[::-1, :, :2]])
    values = np.moveaxis(values, 2, 0) if planar == "separate" else values
    tifffile.imwrite(tmp_path / "a.tif", values, photometric="minisblack", planarconfig=planar)
    np.testing.assert_array_equal(pixels_of(tmp_path / "a.tif"), scene)
    assert image_info(tmp_path / "a.tif").bands == 5


def test_each_page_is_an_image_but_a_thumbnail_is_not(tmp_path, scene):
    path = tmp_path / "a.tif"
    with tifffile.TiffWriter(path) as file:
        file.write(scene)
        file.write(scene[::4, ::4], subfiletype=1)
        file.write(scene[:50], compression="lzw")
    assert image_info(path).pages == image_info(path, path.read_bytes()).pages == 2
    np.testing.assert_array_equal(pixels_of(page_path(path, 1)), scene)
    np.testing.assert_array_equal(pixels_of(page_path(path, 2)), scene[:50])


@pytest.mark.parametrize("name", ["a.avif", "a.jp2", "a.jfif", "a.webp"])
def test_other_formats_are_read(tmp_path, ramp, name):
    Image.fromarray(ramp).save(tmp_path / name, quality=95)
    assert np.abs(pixels_of(tmp_path / name) - ramp.astype(int)).mean() < 2


def test_heic_is_read(real_data):
    folder = real_data / "odd/heic-jfif-avif"
    difference = pixels_of(folder / "IMG_0001.HEIC") - pixels_of(folder / "a.jpg").astype(int)
    assert np.abs(difference).mean() < 8


@pytest.mark.parametrize("orientation", range(1, 9))
def test_boxes_on_the_stored_pixels_are_turned_with_them(tmp_path, orientation):
    stored, exif = Image.new("L", (80, 60)), Image.Exif()
    stored.paste(255, (10, 12, 30, 25))
    exif[274] = orientation
    stored.save(tmp_path / "a.png", exif=exif)
    shown = Image.fromarray(pixels_of(tmp_path / "a.png")).getbbox()
    (turned,) = image_info(tmp_path / "a.png").displayed(np.array([[10, 12, 30, 25]]))
    assert tuple(turned) == shown


@pytest.mark.parametrize("host_allows_it", [False, True])
@pytest.mark.parametrize(
    ("name", "options", "end"),
    [
        ("a.jpg", {"comment": b"\xff\xd9"}, 2),
        ("a.jpg", {"progressive": True}, 2),
        ("a.png", {}, 18),
    ],
)
def test_a_cut_is_found_and_told_from_a_missing_end_marker(
    tmp_path, scene, monkeypatch, name, options, end, host_allows_it
):
    monkeypatch.setattr(ImageFile, "LOAD_TRUNCATED_IMAGES", host_allows_it)
    path = tmp_path / name
    Image.fromarray(scene).save(path, **options)
    content, whole = path.read_bytes(), pixels_of(path)
    assert not image_info(path, content + b"a motion photo's video").cut_short
    path.write_bytes(content[:-end])
    with open_raster(path, whole=True) as raster:
        assert raster.info.cut_short and (raster.whole(raster.size) == whole).all()
    for length in (len(content) // 2, len(content) - 40):
        path.write_bytes(content[:length])
        assert np.abs(pixels_of(path)[:20] - whole[:20].astype(int)).mean() < 5
        with pytest.raises(ImageError, match="cut short"), open_raster(path, whole=True):
            pass


@pytest.mark.parametrize("name", ["a.bmp", "a.tif", "a.webp", "a.gif"])
def test_other_formats_are_refused_when_cut(tmp_path, scene, name):
    path = tmp_path / name
    Image.fromarray(scene).save(path)
    with pytest.raises(ImageError, match="cannot be decoded"):
        image_info(path, path.read_bytes()[:-500])


@pytest.mark.parametrize("name", ["a.jpg", "a.png"])
def test_damage_in_the_middle_shows_before_the_image_is_used(tmp_path, scene, name):
    path = tmp_path / name
    Image.fromarray(scene).save(path)
    content = bytearray(path.read_bytes())
    content[2000:2400] = b"\xff\xc0" * 200
    with pytest.raises(ImageError, match="cannot be decoded"):
        image_info(path, bytes(content))
