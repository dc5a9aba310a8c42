from libc.stdint cimport int32_t, uint8_t


def strongest_gradients(const uint8_t[:, :, ::1] padded, float[:, :, ::1] gradients):
    """Each pixel's dx and dy, in the colour where they are largest."""
    cdef Py_ssize_t y, x, c
    cdef int32_t dx, dy, best, best_x, best_y
    cdef const uint8_t* above
    cdef const uint8_t* row
    cdef const uint8_t* below
    with nogil:
        for y in range(gradients.shape[1]):
            above, row, below = &padded[y, 1, 0], &padded[y + 1, 1, 0], &padded[y + 2, 1, 0]
            for x in range(gradients.shape[2]):
                best = best_x = best_y = 0
                for c in range(3):
                    dx = row[3 * x + c + 3] - row[3 * x + c - 3]
                    dy = below[3 * x + c] - above[3 * x + c]
                    best_x = dx if dx * dx + dy * dy > best else best_x
                    best_y = dy if dx * dx + dy * dy > best else best_y
                    best = max(best, dx * dx + dy * dy)
                gradients[0, y, x], gradients[1, y, x] = best_x, best_y


def add_to_cells(
    const float[:, ::1] sizes, const float[:, ::1] angles, Py_ssize_t step, float[:, :, ::1] cells
):
    """Share each pixel between its two nearest bins. `angles` run from 0 to the number of bins."""
    cdef Py_ssize_t y, x, column, lower, bins = cells.shape[2] - 1
    cdef float* cell
    cdef float upper_share
    with nogil:
        for y in range(sizes.shape[0]):
            for column in range(cells.shape[1]):
                cell = &cells[y // step, column, 0]
                for x in range(column * step, (column + 1) * step):
                    lower = min(<Py_ssize_t>angles[y, x], bins - 1)
                    upper_share = sizes[y, x] * (angles[y, x] - lower)
                    cell[lower] += sizes[y, x] - upper_share
                    cell[lower + 1 if lower + 1 < bins else 0] += upper_share
