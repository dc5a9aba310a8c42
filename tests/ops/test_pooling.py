import numpy as np
import pytest

from mkframe.api import Block, DenseMap, Grid, Words
from mkframe.ops.pooling import Integral, count_words

SIZE = (83, 57)


def some_boxes(rng, count=40):
    corners = rng.uniform(-10, 70, (count, 2))
    boxes = np.hstack([corners, corners + rng.uniform(1, 70, (count, 2))])
    return np.vstack([boxes, [0, 0, *SIZE], [20, 20, 20, 20]]).astype(np.float32)


def cells(box, level):
    xs, ys = np.linspace(box[0], box[2], level + 1), np.linspace(box[1], box[3], level + 1)
    return [(xs[i], ys[j], xs[i + 1], ys[j + 1]) for j in range(level) for i in range(level)]


def normalised(rows, norm):
    rows = np.array(rows, float).reshape(len(rows), -1)
    if norm == "none":
        return rows
    lengths = np.linalg.norm(rows, int(norm[1]), axis=1, keepdims=True)
    return rows / np.where(lengths > 0, lengths, 1)


@pytest.mark.parametrize("kind", ["grid", "scattered", "weighted", "more than 16 bits count"])
@pytest.mark.parametrize(("level", "norm"), [(1, "none"), (3, "l1"), (4, "l2")])
def test_words_are_counted_in_the_cell_that_holds_them(
    every_build, rng, view_of, kind, level, norm
):
    if kind == "grid":
        grid = Grid.over(SIZE[::-1], 4)
        words = Words(rng.integers(21, size=3 * len(grid)), 21, grid)
        x, y = words.points.T
    else:
        count, size = (70_000, 1) if "16" in kind else (500, 21)
        weights = rng.random(count) if kind == "weighted" else None
        words = Words(
            rng.integers(size, size=count), size, rng.random((count, 2)) * SIZE, None, weights
        )
        x, y = (words.points.T // 5 + 0.5) * 5
    weights = np.ones(len(x)) if words.weights is None else words.weights
    boxes = some_boxes(rng)

    def count_in(x1, y1, x2, y2):
        inside = (x1 <= x) & (x < x2) & (y1 <= y) & (y < y2)
        return np.bincount(words.words, weights * inside, words.vocabulary_size)

    expected = normalised([[count_in(*cell) for cell in cells(box, level)] for box in boxes], norm)
    (pooled,) = view_of(SIZE, a=words).pool(boxes, [Block("a", level)], norm)
    np.testing.assert_allclose(pooled, expected, rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize(("level", "norm"), [(1, "none"), (2, "l1"), (4, "l2")])
def test_dense_values_count_by_covered_area(every_build, rng, view_of, level, norm):
    values, boxes = rng.normal(size=(9, 12, 5)), some_boxes(rng)
    values[4:] = 0  # boxes in here must stay exactly empty

    def covered(start, end, count):
        return np.diff(np.clip(np.arange(count + 1), start / 7, end / 7))

    def sum_in(x1, y1, x2, y2):
        return np.einsum("y,x,yxd->d", covered(y1, y2, 9), covered(x1, x2, 12), values)

    expected = normalised([[sum_in(*cell) for cell in cells(box, level)] for box in boxes], norm)
    (pooled,) = view_of(SIZE, a=DenseMap(values, 7)).pool(boxes, [Block("a", level)], norm)
    np.testing.assert_allclose(pooled, expected, atol=1e-4)


def test_wild_boxes_read_nothing_outside_the_map(every_build, view_of):
    words = Words(np.zeros(4, int), 1, Grid(2, 2, 5))
    boxes = np.array([[np.nan] * 4, [-1e30, -1e30, 1e30, 1e30], [-np.inf, 0, np.inf, 9]])
    view = view_of((10, 10), a=words, b=DenseMap(np.ones((2, 2, 1)), 5))
    for pooled in view.pool(boxes, [Block("a", 1), Block("b", 1)], "none"):
        assert pooled[:2, 0].tolist() == [0, 4]


def test_a_class_pools_its_folded_words(view_of):
    view = view_of((10, 10), a=Words(np.arange(4), 4, Grid(2, 2, 5)))
    view.word_groups["a"] = {"car": np.array([0, 0, 0, 1]), "cat": np.array([1, 0, 1, 0])}
    pooled = [
        view.for_class(x).pool([[0, 0, 10, 10]], [Block("a", 1)], "none") for x in ("car", "cat")
    ]
    assert np.squeeze(pooled).tolist() == [[3, 1], [2, 2]]


@pytest.mark.parametrize(
    "make",
    [
        lambda: Words(np.array([4]), 4, np.zeros((1, 2))),
        lambda: Words(np.array([-1]), 4, np.zeros((1, 2))),
        lambda: Words(np.array([0]), 4, np.array([[np.nan, 0]])),
        lambda: Words(np.zeros(5, int), 4, Grid(2, 2, 5)),
        lambda: DenseMap(np.full((1, 1, 1), np.inf), 5),
    ],
)
def test_a_map_that_would_mislead_the_loops_is_refused(make):
    with pytest.raises(ValueError):
        make()


@pytest.mark.usefixtures("every_build")
@pytest.mark.parametrize("norm", ["none", "l1", "l2"])
@pytest.mark.parametrize("weighted", [False, True])
def test_counting_a_few_boxes_directly_gives_what_the_integral_gives(rng, norm, weighted):
    points, weights = rng.random((900, 2)) * (83, 61), rng.random(900) if weighted else None
    words = Words(rng.integers(7, size=900), 7, points, weights=weights)
    boxes = np.sort(rng.uniform(-20, 100, (40, 2, 2)), axis=1).reshape(-1, 4)
    for level in (1, 3):
        expected = Integral.of_words(words, (61, 83)).pool(boxes, level, norm)
        np.testing.assert_allclose(
            count_words(words, (61, 83), boxes, level, norm), expected, 1e-4, 1e-5
        )
