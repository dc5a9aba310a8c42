import cv2
import numpy as np
import pytest

from mkframe_builtins.channels import SurfWords, fast_hessian, sift, surf


def plain_descriptor(plane, scale, x, y):
    padded = np.pad(plane.astype(float), 200, "edge")
    sums = np.zeros((4, 4, 4))
    for j, i in np.ndindex(20, 20):
        column, row = (200 + at - 19 * scale // 2 + k * scale for at, k in ((x, i), (y, j)))
        wavelet = padded[row - scale : row + scale, column - scale : column + scale]
        dx = wavelet[:, scale:].sum() - wavelet[:, :scale].sum()
        dy = wavelet[scale:].sum() - wavelet[:scale].sum()
        weight = np.exp(-((i - 9.5) ** 2 + (j - 9.5) ** 2) / (2 * 3.3**2))
        sums[j // 5, i // 5] += weight * np.array([dx, dy, abs(dx), abs(dy)])
    return sums.ravel() / np.linalg.norm(sums)


@pytest.mark.usefixtures("every_build")
@pytest.mark.parametrize("scale", [1, 2, 3, 7])
def test_descriptors_are_sums_of_haar_wavelets(scene, scale):
    plane, points = sift.gray(scene), np.array([(0, 0), (100, 77), (239, 179)])
    expected = [plain_descriptor(plane, scale, x, y) for x, y in points]
    np.testing.assert_allclose(surf.describe(plane, scale, points), expected, atol=2e-3)


def test_the_determinant_is_that_of_the_published_box_filters(scene):
    yy, xy = np.zeros((2, 9, 9))
    yy[:, 2:7] = np.repeat([1, -2, 1], 3)[:, None]
    xy[1:8, 1:8] = np.outer(*[[1, 1, 1, 0, -1, -1, -1]] * 2)
    plane = sift.gray(scene)
    a, b, c = (
        cv2.filter2D(plane, cv2.CV_64F, k / 81, borderType=cv2.BORDER_REPLICATE)
        for k in (yy, yy.T, xy)
    )
    sums = cv2.integral(np.pad(plane, 50, "edge"), sdepth=cv2.CV_64F)
    expected = (a * b - (0.9 * c) ** 2)[::2, ::2]
    np.testing.assert_allclose(fast_hessian.determinant(sums, 9, 2), expected, atol=1e-7)


def test_a_larger_blob_is_found_in_its_place_at_a_larger_scale():
    y, x = np.indices((160, 200))
    scales = []
    for sigma in (3, 8):
        plane = np.exp(-((x - 96) ** 2 + (y - 80) ** 2) / (2 * sigma**2)).astype(np.float32)
        found = [(s, p) for s, points in fast_hessian.find_points(plane, 1e-3) for p in points]
        assert {tuple(point) for _, point in found} == {(96.5, 80.5)}
        scales.append(found[0][0])
    assert scales[1] > 2 * scales[0]


def test_a_voc_image_has_about_16000_descriptors(scene):
    parts = SurfWords().describe(cv2.resize(scene, (500, 375)))
    assert 15_000 < sum(len(part.values) for part in parts) < 17_500
