from libc.math cimport INFINITY
from libc.stdint cimport int32_t, uint16_t

import numpy as np

include "mkframe/ops/vector.pxi"

cdef enum:
    WORDS = 4  # with three vectors of points, their sums fill the registers
    MOST_LANES = 48

words_at_once = WORDS


cdef inline void products(
    const vector* points, const float* centres, Py_ssize_t length, vector* out
) noexcept nogil:
    """Each centre ends in a constant, from which its sums start."""
    cdef vector[3 * WORDS] sums
    cdef vector zero = points[0] * 0
    cdef Py_ssize_t word, k, part
    for word in range(WORDS):
        for part in range(3):
            sums[3 * word + part] = zero + centres[word * (length + 1) + length]
    for k in range(length):
        for word in range(WORDS):
            for part in range(3):
                sums[3 * word + part] += centres[word * (length + 1) + k] * points[3 * k + part]
    for word in range(3 * WORDS):
        out[word] = sums[word]


def largest_products(
    const float[:, ::1] columns, const float[:, ::1] centres, uint16_t[::1] words
):
    """For each column x, the first row (c, t) of `centres` with the largest x·c + t."""
    cdef Py_ssize_t lanes = 3 * sizeof(vector) // sizeof(float), length = columns.shape[0]
    cdef Py_ssize_t tile, count, k, lane
    cdef int32_t group, word
    cdef float[::1] room = np.zeros(length * MOST_LANES + 16, np.float32)
    cdef float* points = <float*>((<size_t>&room[0] + 63) & ~<size_t>63)  # on a cache line
    cdef float[WORDS * MOST_LANES] sums
    cdef float[MOST_LANES] best
    cdef int32_t[MOST_LANES] chosen
    cdef float value
    with nogil:
        for tile in range((words.shape[0] + lanes - 1) // lanes):
            count = min(lanes, words.shape[0] - tile * lanes)
            for k in range(length):
                for lane in range(count):
                    points[k * lanes + lane] = columns[k, tile * lanes + lane]
            for lane in range(lanes):
                best[lane], chosen[lane] = -INFINITY, 0
            for group in range(centres.shape[0] // WORDS):
                products(<vector*>points, &centres[group * WORDS, 0], length, <vector*>sums)
                for lane in range(lanes):
                    for word in range(WORDS):
                        value = sums[word * lanes + lane]
                        chosen[lane] = group * WORDS + word if value > best[lane] else chosen[lane]
                        best[lane] = value if value > best[lane] else best[lane]
            for lane in range(count):
                words[tile * lanes + lane] = chosen[lane]
