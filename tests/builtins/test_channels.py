import itertools

import numpy as np
import pytest
from scipy import ndimage
from scipy.special import xlogy

from mkframe.api import Block, Channel, Grid
from mkframe.ops import as_float32
from mkframe_builtins.channels import (
    Phog180,
    Phog360,
    PhowColor,
    SelfSimilarity,
    Vlad,
    bottleneck,
    hessian_laplace,
    sift,
)
from mkframe_builtins.channels import self_similarity as ssim
from mkframe_builtins.channels.hessian_laplace import find_points


def plain_sift(plane, cell, points):
    dy, dx = np.gradient(plane.astype(float))
    apart = (np.arctan2(dy, dx)[..., None] / (np.pi / 4) - np.arange(8) + 4) % 8 - 4
    planes = np.hypot(dx, dy)[..., None] * np.maximum(0, 1 - np.abs(apart))
    planes = np.pad(planes, ((2 * cell,) * 2, (2 * cell,) * 2, (0, 0)))
    triangle = (cell - np.abs(np.arange(1 - cell, cell))) / cell**2
    for axis in (0, 1):
        planes = ndimage.convolve1d(planes, triangle, axis, mode="constant")
    offsets = np.floor((np.arange(4) - 1.5) * cell).astype(int) + 2 * cell
    raw = np.array([planes[np.ix_(y + offsets, x + offsets)] for x, y in points.astype(int)])
    raw = (raw * sift.CELL_WEIGHTS[..., None]).reshape(len(points), -1)
    cut = np.minimum(raw / np.linalg.norm(raw, axis=1, keepdims=True), 0.2)
    return cut / np.linalg.norm(cut, axis=1, keepdims=True), raw.sum(axis=1)


@pytest.mark.parametrize("cell", [1, 5, 12, sift.MAX_CELL])
def test_sift_equals_its_definition(every_build, scene, cell):
    plane = sift.smoothed(sift.gray(scene[:61, :83]), 1.0)
    points = np.vstack([Grid.over((60, 80), 5).points, [[0, 0], [82, 60]]])
    values = np.empty((len(points), 128), np.float32)
    contrast = sift.describe(plane, cell, points, values)
    expected, expected_contrast = plain_sift(plane, cell, points)
    assert np.abs(values - expected).max() < 0.01
    np.testing.assert_allclose(contrast, expected_contrast, rtol=0.02)


def test_colour_descriptors_are_zeroed_where_the_value_is_flat():
    image = np.zeros((80, 200, 3), np.uint8)
    image[:, :40, 0] = image[:, 40:160, 1] = 200  # an edge in hue alone, then one in value
    values = next(PhowColor().describe(image)).values.reshape(16, 40, 384)
    assert not values[8, 8].any()
    assert values[8, 32].any()


def test_self_similarity_equals_explicit_patch_differences(every_build, scene):
    image, (offsets, bins) = scene[:23, :212], ssim.offsets_and_bins(30, False)
    grid = Grid.over(image.shape, 5)
    padded = np.pad(image.astype(float), ((30, 40), (30, 40), (0, 0)), "edge")

    def patches(dx, dy):
        part = padded[30 + dy :, 30 + dx :][: 5 * grid.rows, : 5 * grid.columns]
        return part.reshape(grid.rows, 5, grid.columns, 15)

    ssd = np.array(
        [np.square(patches(0, 0) - patches(*o)).sum(axis=(1, 3)).ravel() for o in offsets]
    )
    expected = [ssd[bins == number].min(axis=0) for number in range(34)]
    np.testing.assert_array_equal(ssim.least_differences(image, grid, offsets, bins), expected)


def test_thinning_the_outer_rings_changes_descriptors_little(scene):
    thin, whole = (next(SelfSimilarity(thin=thin).describe(scene)).values for thin in (True, False))
    assert np.abs(thin - whole).mean() < 0.07
    assert np.corrcoef(thin.ravel(), whole.ravel())[0, 1] > 0.93


def test_only_phog360_tells_the_sides_of_an_edge_apart():
    image = np.zeros((40, 40, 3), np.uint8)
    image[:, 20:] = 200

    def strongest(channel, pixels):
        return channel.extract(pixels, {}).values.sum(axis=(0, 1)).argmax()

    assert [strongest(Phog360(), x) for x in (image, 200 - image, image.swapaxes(0, 1).copy())] == [
        0,
        4,
        2,
    ]
    assert [strongest(Phog180(), x) for x in (image, 200 - image, image.swapaxes(0, 1).copy())] == [
        0,
        0,
        4,
    ]


@pytest.mark.parametrize("sigma", [2.5, 4.0, 9.0])
def test_a_blob_is_found_at_its_place_and_scale(sigma):
    y, x = np.indices((140, 150))
    plane = as_float32(np.exp(-((x - 80) ** 2 + (y - 64) ** 2) / (2 * sigma**2)))
    (level,) = [level for level in find_points(plane, 1e-2) if len(level.points)]
    assert (level.points * level.zoom).tolist() == [[80, 64]]
    assert level.sigmas[0] * level.zoom == pytest.approx(sigma, rel=0.1)


def test_hessian_peaks_and_laplacians_equal_scipy(rng, every_build):
    plane = sift.smoothed(as_float32(rng.random((37, 45))), 1.5)

    def derivative(values, axis, weights):
        return ndimage.correlate1d(values.astype(float), weights, axis, mode="mirror")

    xx, yy = (derivative(plane, axis, [1, -2, 1]) for axis in (1, 0))
    xy = derivative(derivative(plane, 0, [-0.5, 0, 0.5]), 1, [-0.5, 0, 0.5])
    determinant = xx * yy - xy**2
    peak = (determinant == ndimage.maximum_filter(determinant, 3)) & (determinant > 1e-4)
    expected = np.flatnonzero(np.pad(peak[1:-1, 1:-1], 1))
    assert len(expected) > 10
    np.testing.assert_array_equal(hessian_laplace._peaks(plane, 1e-4), expected)
    sizes = hessian_laplace._laplacians(plane, expected)
    np.testing.assert_allclose(sizes, np.abs(xx + yy).flat[expected], atol=1e-6)


def test_vlad_sums_each_words_unit_residuals_in_a_cell(rng, scene):
    channel, image = Vlad(words=4, dimensions=3, samples=2000), scene[:47, :62]
    vocabulary = channel.learn([channel.sample(scene, (), 1, rng)], rng)["vocabulary"]
    expected = np.zeros((4, 5, 4, 3))
    for part in channel.describe(image):
        for (x, y), projected in zip(part.points, part.values @ vocabulary.projection, strict=True):
            lengths = np.linalg.norm(projected - vocabulary.centres, axis=1)
            word = lengths.argmin()
            residual = (projected - vocabulary.centres[word]) / (lengths[word] + 1e-3)
            expected[int(y // 15), int(x // 15), word] += residual
    signs = np.concatenate([expected, -expected], axis=2).reshape(4, 5, -1)
    found = channel.extract(image, {"vocabulary": vocabulary})
    np.testing.assert_allclose(found.values, (signs * 255 / 12).clip(0, 255), atol=0.6)


def test_the_bottleneck_equals_greedy_merging_of_any_pair(rng):
    inside, outside = rng.uniform(1, 50, (2, 30))
    rate = inside.sum() / (inside.sum() + outside.sum())
    counts = np.column_stack([inside + rate, outside + 1 - rate])

    def entropy(group):
        total = counts[sorted(group)].sum(axis=0)
        return -xlogy(total, total / total.sum()).sum()

    groups = {frozenset([word]) for word in range(30)}
    while len(groups) > 6:
        pairs = itertools.combinations(groups, 2)
        a, b = min(pairs, key=lambda p: entropy(p[0] | p[1]) - entropy(p[0]) - entropy(p[1]))
        groups = groups - {a, b} | {a | b}
    fold = bottleneck.compress(inside, outside, 6)
    assert {frozenset(np.flatnonzero(fold == n).tolist()) for n in range(6)} == groups


def test_every_channel_copes_with_blank_and_tiny_images(registry, rng, scene, view_of):
    for kind in registry.of_kind(Channel):
        channel = kind()
        state = channel.learn([channel.sample(scene, (), 100, rng)], rng)
        for image in (np.zeros((16, 16, 3), np.uint8), scene[:1, :1], scene[:2], scene):
            size = image.shape[1::-1]
            (pooled,) = view_of(size, a=channel.extract(image, state)).pool(
                [[0, 0, *size]], [Block("a", 2)]
            )
            assert pooled.sum() in (0, pytest.approx(1, abs=1e-4))
        assert pooled.any()
