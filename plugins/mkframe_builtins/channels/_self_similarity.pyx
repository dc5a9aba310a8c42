from libc.stdint cimport int32_t

include "mkframe/ops/vector.pxi"

cdef enum:
    VALUES = 75
    PLACES = 4  # displacements that share one load of the patches' own values
    MOST_LANES = 32

lanes, places_at_once = MOST_LANES, PLACES


cdef inline void differences(
    const float* origin, const vector* own, const int32_t* starts, vector* ssd
) noexcept nogil:
    cdef vector[2 * PLACES] sums
    cdef vector difference
    cdef Py_ssize_t value, i
    for i in range(2 * PLACES):
        sums[i] = own[0] * 0
    for value in range(VALUES):
        for i in range(2 * PLACES):
            difference = own[2 * value + i % 2]
            difference -= (<const vector*>(origin + starts[i // 2 * VALUES + value]))[i % 2]
            sums[i] += difference * difference
    for i in range(2 * PLACES):
        ssd[i] = sums[i]


def least_differences(
    const float[::1] planes,
    const int32_t[:, ::1] starts,
    const int32_t[::1] bins,
    Py_ssize_t row_length,
    float[:, :, ::1] least,
):
    """`starts[0]` says where the first patch's values lie; `starts[1 + i]`, at displacement i."""
    cdef Py_ssize_t width = 2 * sizeof(vector) // sizeof(float)
    cdef float[VALUES * MOST_LANES + 16] room
    cdef float* own = <float*>((<size_t>room + 63) & ~<size_t>63)  # on a cache line
    cdef float[PLACES * MOST_LANES] ssd
    cdef Py_ssize_t row, group, some, i, value, lane, first
    cdef const float* origin
    cdef float* best
    with nogil:
        for row in range(least.shape[1]):
            for group in range((least.shape[2] + width - 1) // width):
                first = group * width
                origin = &planes[row * row_length + first]
                for value in range(VALUES):
                    for lane in range(width):
                        own[value * width + lane] = origin[starts[0, value] + lane]
                for some in range(bins.shape[0] // PLACES):
                    differences(origin, <vector*>own, &starts[1 + some * PLACES, 0], <vector*>ssd)
                    for i in range(PLACES):
                        best = &least[bins[some * PLACES + i], row, first]
                        for lane in range(min(width, least.shape[2] - first)):
                            best[lane] = min(ssd[i * width + lane], best[lane])
