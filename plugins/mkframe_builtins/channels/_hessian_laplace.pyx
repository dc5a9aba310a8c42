from libc.math cimport fabsf
from libc.stdint cimport uint8_t

import numpy as np


cdef inline void fill_determinants(
    const float* above, const float* row, const float* below, Py_ssize_t width, float* out
) noexcept nogil:
    """Beyond its ends a row is mirrored, so that the mixed derivative is 0 there."""
    cdef Py_ssize_t x, end = width - 1
    cdef float xy
    for x in range(1, end):
        xy = (below[x + 1] - below[x - 1] - above[x + 1] + above[x - 1]) / 4
        out[x] = (row[x - 1] - 2 * row[x] + row[x + 1]) * (above[x] - 2 * row[x] + below[x])
        out[x] -= xy * xy
    out[0] = 2 * (row[1] - row[0]) * (above[0] - 2 * row[0] + below[0])
    out[end] = 2 * (row[end - 1] - row[end]) * (above[end] - 2 * row[end] + below[end])


def mark_peaks(const float[:, ::1] plane, float threshold, uint8_t[:, ::1] peaks):
    """Where the Hessian's determinant exceeds `threshold`, and no neighbour's is larger."""
    cdef Py_ssize_t y, x, i, up, down, last = plane.shape[0] - 1, width = plane.shape[1]
    cdef float[:, ::1] ring = np.empty((3, width), np.float32)
    cdef const float* rows = &ring[0, 0]
    cdef const float* middle
    cdef uint8_t* out
    cdef bint peak
    with nogil:
        for y in range(last + 1):
            up, down = y - 1 if y else 1, y + 1 if y < last else y - 1
            fill_determinants(&plane[up, 0], &plane[y, 0], &plane[down, 0], width, &ring[y % 3, 0])
            if y < 2:
                continue
            middle, out = &ring[(y - 1) % 3, 0], &peaks[y - 1, 0]
            for x in range(1, width - 1):
                peak = middle[x] > threshold
                for i in range(9):
                    peak &= middle[x] >= rows[i // 3 * width + x + i % 3 - 1]
                out[x] = peak


def laplacians(const float[:, ::1] plane, const Py_ssize_t[::1] pixels, float[::1] sizes):
    """At pixels inside the border, which are numbered row by row."""
    cdef Py_ssize_t i, width = plane.shape[1]
    cdef const float* at
    with nogil:
        for i in range(pixels.shape[0]):
            at = &plane[0, 0] + pixels[i]
            sizes[i] = fabsf((at - width)[0] + at[width] + (at - 1)[0] + at[1] - 4 * at[0])
