import numpy as np
import pytest

from mkframe.testing.scenes import learned
from mkframe_builtins.channels import ColorNames, Hog, PatchFilters

pytestmark = pytest.mark.usefixtures("every_build")


def test_hog_shares_each_strongest_gradient_between_two_bins(scene):
    image = np.pad(scene[:40, :48].astype(float), ((1, 1), (1, 1), (0, 0)), "edge")
    gradients = image[1:-1, 2:] - image[1:-1, :-2] + 1j * (image[2:, 1:-1] - image[:-2, 1:-1])
    strength = gradients.real**2 + gradients.imag**2
    best = np.take_along_axis(gradients, strength.argmax(axis=2, keepdims=True), 2)
    distance = np.abs(np.angle(best * np.exp(-2j * np.pi * np.arange(15) / 15))) * 15 / (2 * np.pi)
    cells = (np.abs(best) * np.maximum(1 - distance, 0)).reshape(10, 4, 12, 4, 15).sum(axis=(1, 3))
    cells = np.dstack([cells, np.full((10, 12), 24)])
    around = np.lib.stride_tricks.sliding_window_view(np.pad(cells.sum(2), 2, "reflect"), (5, 5))
    expected = np.minimum(255 * 0.6 * cells / (around.mean(axis=(2, 3))[..., None] + 72), 255)
    np.testing.assert_allclose(Hog().extract(scene[:40, :48], {}).values, expected, atol=1.5)


def test_patch_filters_give_mean_rectified_responses_over_the_contrast(scene):
    state = learned(PatchFilters())
    image = np.pad(scene[:40, :48].astype(float), ((2, 2), (2, 2), (0, 0)), "edge")
    expected = np.zeros((10, 12, 48))
    for y, x in np.ndindex(20, 24):
        patch = image[2 * y : 2 * y + 6, 2 * x : 2 * x + 6]
        response = patch.ravel() @ state["filters"] / np.sqrt(patch.var(axis=(0, 1)).mean() + 25)
        expected[y // 2, x // 2] += 255 * np.maximum([*response, *-response], 0) / 4
    found = PatchFilters().extract(scene[:40, :48], state).values
    np.testing.assert_allclose(found, np.minimum(expected, 255), atol=1)


def test_a_colour_has_one_name_and_another_colour_another():
    state = learned(ColorNames())
    image = np.repeat(np.uint8([[[200, 40, 40], [0, 90, 220]]]), 4, axis=1)
    red, blue = ColorNames().extract(image, state).values[0].astype(int)
    assert (red.sum(), blue.sum(), red @ blue) == pytest.approx((255, 255, 0), abs=4)
