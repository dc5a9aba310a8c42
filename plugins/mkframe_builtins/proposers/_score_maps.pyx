from libc.stdint cimport int32_t, uint16_t

import numpy as np


def project(
    const int32_t[::1] cells,
    const uint16_t[::1] words,
    const float[::1] amounts,
    const double[:, ::1] table,
    double[:, ::1] values,
):
    cdef Py_ssize_t p, k
    with nogil:
        for p in range(cells.shape[0]):
            for k in range(table.shape[1]):
                values[cells[p], k] += amounts[p] * table[words[p], k]


cdef inline void add_row(
    const double* plane, Py_ssize_t width, Py_ssize_t height, float y, bint whole, double sign,
    double* line,
) noexcept nogil:
    """Add the plane's row at y: as it is, or interpolated as dense pooling does."""
    cdef Py_ssize_t x, row = <Py_ssize_t>y if whole else min(<Py_ssize_t>y, height - 2)
    cdef const double* upper = plane + row * width
    cdef double down = y - row
    if whole:
        for x in range(width):
            line[x] += sign * upper[x]
    else:
        for x in range(width):
            line[x] += sign * (upper[x] + down * (upper[x + width] - upper[x]))


cdef inline void add_columns(
    const double* line, const int32_t* columns, const float* fractions, Py_ssize_t count,
    bint whole, double sign, double* total,
) noexcept nogil:
    cdef Py_ssize_t i
    cdef const double* near
    if whole:
        for i in range(count):
            total[i] += sign * line[columns[i]]
    else:
        for i in range(count):
            near = line + columns[i]
            total[i] += sign * (near[0] + fractions[i] * (near[1] - near[0]))


def add_scores(
    const double[:, :, ::1] sums,
    const Py_ssize_t[:, ::1] corners,
    xs,
    const float[:, ::1] ys,
    const Py_ssize_t[:, ::1] bounds,
    bint whole,
    bint normalise,
    double[::1] scores,
):
    """`xs` and `ys` are (edges, intervals). The last plane of `sums` is the mass.

    For a row of windows, the corners on each vertical edge are summed first, along whole lines.
    """
    cdef Py_ssize_t height = sums.shape[1], width = sums.shape[2], last = ys.shape[0] - 1
    lefts = np.minimum(xs, width - 2 + whole).astype(np.int32)
    cdef const int32_t[:, ::1] columns = lefts
    cdef const float[:, ::1] fractions = (xs - lefts).astype(np.float32)
    cdef double[::1] total = np.empty(columns.shape[1]), mass = np.empty(columns.shape[1])
    cdef double[:, ::1] lines = np.empty((last + 2, width))
    cdef Py_ssize_t shape, first, count, row, c, i, x, done = 0
    cdef double empty = 1e-13 * sums[corners.shape[0], height - 1, width - 1]
    with nogil:
        for shape in range(bounds.shape[0] - 1):
            first, count = bounds[shape, 0], bounds[shape + 1, 0] - bounds[shape, 0]
            for row in range(bounds[shape, 1], bounds[shape + 1, 1]):
                for x in range(count):
                    total[x], mass[x] = 0, not normalise
                for i in range(last + 2):
                    for x in range(width):
                        lines[i, x] = 0
                for c in range(corners.shape[0]):
                    add_row(
                        &sums[c, 0, 0], width, height, ys[corners[c, 0], row], whole, 1,
                        &lines[corners[c, 1], 0],
                    )
                for i in range(last + 1):
                    add_columns(
                        &lines[i, 0], &columns[i, first], &fractions[i, first], count, whole, 1,
                        &total[0],
                    )
                for c in range(2 * normalise):
                    add_row(
                        &sums[corners.shape[0], 0, 0], width, height, ys[c * last, row], whole,
                        2 * c - 1, &lines[last + 1, 0],
                    )
                for c in range(2 * normalise):
                    add_columns(
                        &lines[last + 1, 0], &columns[c * last, first], &fractions[c * last, first],
                        count, whole, 2 * c - 1, &mass[0],
                    )
                for x in range(count):
                    scores[done + x] += total[x] / mass[x] if mass[x] > empty else 0
                done += count
