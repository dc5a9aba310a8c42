import numpy as np

from mkframe.api import DenseMap, Grid


def test_half_of_the_drawn_cells_come_from_the_boxes(rng):
    places = DenseMap(np.indices((20, 30)).transpose(1, 2, 0), 2.5)
    cells = places.some_cells(np.array([[50, 10, 55, 12.5]]), 40, rng)
    assert set(map(tuple, cells[40:].tolist())) == {(4, 20), (4, 21)}
    assert len(np.unique(cells[:40], axis=0)) > 30
    assert len(places.some_cells(np.empty((0, 4)), 40, rng)) == 40


def test_a_point_however_far_outside_counts_for_the_last_cell():
    points = np.array([(0, 0), (7, 4.9), (15, 5), (1e12, 0), (0, 1e12)], np.float32)
    assert Grid(2, 3, 5).cells_of(points).tolist() == [0, 1, 5, 2, 3]
