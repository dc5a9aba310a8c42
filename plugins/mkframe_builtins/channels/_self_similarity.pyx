from libc.stdint cimport int32_t

cdef enum:
    LANES = 56  # patches in one pass: enough sums to hide latency, and two passes for 500 pixels
    VALUES = 75

lanes = LANES


def least_differences(
    const float[::1] planes,
    const int32_t[:, ::1] starts,
    const int32_t[::1] bins,
    Py_ssize_t row_length,
    float[:, :, ::1] least,
):
    """`starts[0]` says where the first patch's values lie; `starts[1 + i]`, at displacement i."""
    cdef float[VALUES][LANES] own
    cdef float[LANES] ssd
    cdef Py_ssize_t row, group, i, value, lane, first
    cdef const float* origin
    cdef const float* other
    cdef float* best
    cdef float difference
    with nogil:
        for row in range(least.shape[1]):
            for group in range((least.shape[2] + LANES - 1) // LANES):
                first = group * LANES
                origin = &planes[row * row_length + first]
                for value in range(VALUES):
                    for lane in range(LANES):
                        own[value][lane] = origin[starts[0, value] + lane]
                for i in range(bins.shape[0]):
                    for lane in range(LANES):
                        ssd[lane] = 0
                    for value in range(VALUES):
                        other = origin + starts[1 + i, value]
                        for lane in range(LANES):
                            difference = own[value][lane] - other[lane]
                            ssd[lane] += difference * difference
                    best = &least[bins[i], row, first]
                    for lane in range(min(LANES, least.shape[2] - first)):
                        best[lane] = ssd[lane] if ssd[lane] < best[lane] else best[lane]
