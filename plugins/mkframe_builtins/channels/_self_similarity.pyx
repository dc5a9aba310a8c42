from libc.stdint cimport int32_t

cdef enum:
    LANES = 40  # patches in one pass: enough to hide latency, and few enough for the first cache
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
    cdef Py_ssize_t row, group, i, five, k, value, lane, first
    cdef const float* origin
    cdef const int32_t* start
    cdef float* best
    cdef float difference, total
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
                    start = &starts[1 + i, 0]
                    for five in range(VALUES // 5):
                        for lane in range(LANES):
                            total = 0
                            for k in range(5):
                                value = 5 * five + k
                                difference = own[value][lane] - origin[start[value] + lane]
                                total += difference * difference
                            ssd[lane] += total
                    best = &least[bins[i], row, first]
                    for lane in range(min(LANES, least.shape[2] - first)):
                        best[lane] = ssd[lane] if ssd[lane] < best[lane] else best[lane]
