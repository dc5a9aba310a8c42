import numpy as np
import pytest

import mkframe
from mkframe.api import Block, DenseMap, Grid, Words
from mkframe.ops import as_float32, box_iou
from mkframe_builtins.proposers import FixedAspectWindow, JumpingWindow, SlidingWindow
from mkframe_builtins.proposers.box_lattice import STEPS, interval_table
from mkframe_builtins.proposers.jumping_window import merge_boxes
from mkframe_builtins.proposers.score_maps import linear_scores
from mkframe_builtins.proposers.window_shapes import cluster_shapes
from tests.formats import voc_xml, write, write_data


def test_quick_shift_equals_its_definition(every_build, rng):
    boxes = rng.uniform(0, 3, (120, 4)) * [-1, -1, 1, 1] + [-2, -2, 2, 2]
    weights = rng.uniform(0.5, 1, 120)
    near = box_iou(boxes, boxes)
    density = np.maximum(near - 0.75, 0) @ weights
    uphill = np.where((density > density[:, None]) & (near > 0.75), near, 0)
    roots = np.where(uphill.any(axis=1), uphill.argmax(axis=1), np.arange(120))
    for _ in range(7):
        roots = roots[roots]
    expected = [
        [*np.average(boxes[roots == root], 0, weights[roots == root]), weights[roots == root].sum()]
        for root in np.unique(roots)
    ]
    assert 1 < len(expected) < 60
    np.testing.assert_allclose(
        merge_boxes(np.column_stack([boxes, weights]), 0.75), expected, rtol=1e-5
    )


def test_votes_equal_a_plain_sum_by_lattice_cell(every_build, rng, view_of):
    size, table = np.array([256, 128] * 2), interval_table()
    # Whole numbers, so that rounding cannot put a vote in another cell.
    words = Words(
        rng.integers(9, size=200), 9, rng.integers(100, size=(200, 2)), rng.integers(1, 4, 200)
    )
    modes = as_float32(
        np.column_stack([rng.integers(5, 40, (27, 4)) * [-1, -1, 1, 1], rng.random(27)])
    )
    state = {
        "intervals": table,
        "modes": {"a": {"starts": np.arange(0, 28, 3, np.int32), "modes": modes}},
    }
    cells = {}
    for word, point, scale in zip(words.words, words.points, words.scales, strict=True):
        for *mode, weight in modes[3 * word : 3 * word + 3]:
            box = np.clip(np.tile(point, 2) + scale * np.array(mode), 0, size)
            x1, y1, x2, y2 = (box / size * STEPS + 0.5).astype(int)
            cells.setdefault((table[x1, x2], table[y1, y2]), []).append([*box * weight, weight])
    sums = np.array([np.sum(votes, axis=0) for votes in cells.values()])
    sums = sums[np.argsort(-sums[:, 4], kind="stable")][:30]
    found = JumpingWindow().propose(
        view_of((256, 128), **{"sparse-words": words}), ["a"], 30, state
    )["a"]
    np.testing.assert_allclose(found.scores, sums[:, 4], rtol=1e-5)
    np.testing.assert_allclose(found.boxes, sums[:, :4] / sums[:, 4:], atol=1e-3)


@pytest.mark.parametrize("norm", ["l1", "none"])
@pytest.mark.parametrize("levels", [(1,), (1, 2, 4), (2, 3)])
def test_sliding_scores_equal_those_of_explicit_histograms(every_build, rng, view_of, norm, levels):
    grid = Grid(15, 21, 5)
    view = view_of(
        (103, 71),
        grid=Words(rng.integers(30, size=2 * len(grid)), 30, grid),
        few=Words(rng.integers(7, size=20), 7, rng.uniform(0, 70, (20, 2)), None, rng.random(20)),
        dense=DenseMap(rng.random((15, 21, 8)) * (rng.random((15, 21, 1)) < 0.2), 5),
    )
    windows = SlidingWindow().windows(np.array([[13.3, 17.7], [51.1, 33.9], [200, 200]]), view.size)
    blocks = [Block(channel, level) for channel in ("grid", "few", "dense") for level in levels]
    pooled = view.pool(windows.boxes(np.arange(len(windows))), blocks, norm)
    weights = {
        block: rng.normal(size=rows.shape[1]) for block, rows in zip(blocks, pooled, strict=True)
    }
    expected = np.hstack(pooled) @ np.concatenate(list(weights.values()))
    np.testing.assert_allclose(
        linear_scores(view, windows, weights, norm == "l1"), expected, atol=1e-4
    )


def test_windows_cover_the_image_in_steps_of_a_tenth():
    windows = SlidingWindow().windows(np.array([[100.0, 50.0]]), (300, 200))
    boxes = windows.boxes(np.arange(len(windows)))
    assert (boxes[0].tolist(), boxes[-1].tolist()) == ([0, 0, 100, 50], [200, 150, 300, 200])
    assert len(boxes) == 21 * 31


def test_shapes_are_the_centres_of_the_training_boxes_clusters(rng):
    centres = np.array([[20.0, 60], [90, 30], [200, 200]])
    sizes = np.repeat(centres, 30, axis=0) * rng.uniform(0.95, 1.05, (90, 2))
    np.testing.assert_allclose(cluster_shapes(sizes, 3), centres, rtol=0.03)
    fixed = cluster_shapes(FixedAspectWindow().constrained(sizes), 3)
    assert np.ptp(fixed[:, 0] / fixed[:, 1]) < 1e-9


@pytest.mark.parametrize("proposer", ["jumping-window", "sliding-window", "fixed-aspect-window"])
def test_a_hundred_candidates_cover_the_objects(tiny, tmp_path, proposer):
    settings = [f"proposer={proposer}", "proposer.keep=100", "stages=[]"]
    run = mkframe.run(tiny, settings=settings, out=tmp_path, workers=1)
    assert min(run.outcome.diagnosis.proposal_recall()["0.5"].values()) >= 0.8


@pytest.mark.parametrize(
    ("proposer", "stages"),
    [("jumping-window", "[svm]"), ("sliding-window", "[]"), ("subwindow-search", "[]")],
)
def test_cross_fitting_when_one_image_holds_a_whole_class(tiny, tmp_path, proposer, stages):
    data = write_data("voc", tmp_path / "data", train=6, test=2)
    rare = [("rare", (10, 10, 60, 60)), ("rare", (90, 80, 150, 140))]
    write(data / "Annotations/train0.xml", voc_xml(rare))
    settings = [f"proposer={proposer}", f"stages={stages}", "classes=rare"]
    settings.append("rescorers=[nms, calibration]")
    run = mkframe.train(data, tmp_path / "model", recipe=tiny, settings=settings, workers=1)
    assert list(run.model.thresholds) == ["rare"]
