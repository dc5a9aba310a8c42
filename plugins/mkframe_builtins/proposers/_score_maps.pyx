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


cdef inline void add_corner(
    const double* plane, Py_ssize_t width, Py_ssize_t height, float y,
    const int32_t* columns, const float* fractions, Py_ssize_t count,
    bint whole, double sign, double* total,
) noexcept nogil:
    """Add one corner of a row of windows: as it is, or interpolated as dense pooling does."""
    cdef Py_ssize_t i, row = <Py_ssize_t>y if whole else min(<Py_ssize_t>y, height - 2)
    cdef const double* upper = plane + row * width
    cdef const double* lower = upper + width
    cdef double left, right, down = y - row
    if whole:
        for i in range(count):
            total[i] += sign * upper[columns[i]]
        return
    for i in range(count):
        left = upper[columns[i]] + down * (lower[columns[i]] - upper[columns[i]])
        right = upper[columns[i] + 1] + down * (lower[columns[i] + 1] - upper[columns[i] + 1])
        total[i] += sign * (left + fractions[i] * (right - left))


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
    """`xs` and `ys` are (edges, intervals). The last plane of `sums` is the mass."""
    cdef Py_ssize_t height = sums.shape[1], width = sums.shape[2], last = ys.shape[0] - 1
    lefts = np.minimum(xs, width - 2 + whole).astype(np.int32)
    cdef const int32_t[:, ::1] columns = lefts
    cdef const float[:, ::1] fractions = (xs - lefts).astype(np.float32)
    cdef double[::1] total = np.empty(columns.shape[1]), mass = np.empty(columns.shape[1])
    cdef Py_ssize_t shape, first, count, row, c, i, j, x, done = 0
    cdef double empty = 1e-13 * sums[corners.shape[0], height - 1, width - 1]
    with nogil:
        for shape in range(bounds.shape[0] - 1):
            first, count = bounds[shape, 0], bounds[shape + 1, 0] - bounds[shape, 0]
            for row in range(bounds[shape, 1], bounds[shape + 1, 1]):
                for x in range(count):
                    total[x], mass[x] = 0, not normalise
                for c in range(corners.shape[0]):
                    j, i = corners[c, 0], corners[c, 1]
                    add_corner(
                        &sums[c, 0, 0], width, height, ys[j, row],
                        &columns[i, first], &fractions[i, first], count, whole, 1, &total[0],
                    )
                for c in range(4 * normalise):
                    j, i = c // 2 * last, c % 2 * last
                    add_corner(
                        &sums[corners.shape[0], 0, 0], width, height, ys[j, row],
                        &columns[i, first], &fractions[i, first], count, whole,
                        1 if i == j else -1, &mass[0],
                    )
                for x in range(count):
                    scores[done + x] += total[x] / mass[x] if mass[x] > empty else 0
                done += count
