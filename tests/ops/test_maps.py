import numpy as np

from mkframe.api import DenseMap


def test_half_of_the_drawn_cells_come_from_the_boxes(rng):
    places = DenseMap(np.indices((20, 30)).transpose(1, 2, 0), 2.5)
    cells = places.some_cells(np.array([[50, 10, 55, 12.5]]), 40, rng)
    assert set(map(tuple, cells[40:].tolist())) == {(4, 20), (4, 21)}
    assert len(np.unique(cells[:40], axis=0)) > 30
    assert len(places.some_cells(np.empty((0, 4)), 40, rng)) == 40
