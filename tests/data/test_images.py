import struct
import zlib

import numpy as np
import pytest
from PIL import Image, ImageOps

from mkframe.data.images import Scaling, image_size, read_image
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


@pytest.mark.parametrize("suffix", ["png", "tif", "jpg"])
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


def test_arrays_of_other_types_are_converted_or_refused(scene):
    for array in (scene / 255, scene.astype(np.uint16) * 257):
        np.testing.assert_array_equal(read_image(array, Scaling(500))[0], scene)
    for array in (scene.astype(float), scene.transpose(2, 0, 1), scene[:0]):
        with pytest.raises(ImageError):
            read_image(array, Scaling(500))
