from libc.stdint cimport int32_t, uint16_t

import numpy as np


def quick_shift(const float[:, ::1] weighted, float overlap, Py_ssize_t[::1] parents):
    """Link each box to the nearest one of greater density, if it overlaps it enough."""
    cdef Py_ssize_t i, j, n = weighted.shape[0]
    cdef float[:, ::1] near = np.empty((n, n), np.float32)
    cdef float[::1] density = np.zeros(n, np.float32)
    cdef const float* a
    cdef const float* b
    cdef float shared, best
    with nogil:
        for i in range(n):
            a = &weighted[i, 0]
            for j in range(i + 1):
                b = &weighted[j, 0]
                shared = max(min(a[2], b[2]) - max(a[0], b[0]), <float>0)
                shared *= max(min(a[3], b[3]) - max(a[1], b[1]), <float>0)
                near[i, j] = near[j, i] = shared / (
                    (a[2] - a[0]) * (a[3] - a[1]) + (b[2] - b[0]) * (b[3] - b[1]) - shared
                )
        for i in range(n):
            for j in range(n):
                density[i] += weighted[j, 4] * max(near[i, j] - overlap, <float>0)
        for i in range(n):
            parents[i], best = i, overlap
            for j in range(n):
                if near[i, j] > best and (
                    density[j] > density[i] or (density[j] == density[i] and j < i)
                ):
                    parents[i], best = j, near[i, j]


def vote(
    const uint16_t[::1] words,
    const float[:, ::1] places,
    const float[:, ::1] reaches,
    const int32_t[::1] starts,
    const float[:, ::1] modes,
    const uint16_t[:, ::1] intervals,
    int32_t[:, ::1] slots,
    float[:, ::1] sums,
):
    """Sum the weighted boxes and the weights of each lattice cell, into rows 1 onward of `sums`.

    Returns the end of those rows. `slots` maps a cell to its row; it comes and goes as zeros.
    """
    cdef Py_ssize_t p, m, k
    cdef int32_t slot, filled = 1
    cdef int32_t* cell
    cdef float[4] box
    cdef int32_t[4] step
    cdef float weight, steps = intervals.shape[0] - 1
    cdef float* total
    cdef bint new
    with nogil:
        for p in range(sums.shape[0] * 5):
            (&sums[0, 0])[p] = 0
        for p in range(words.shape[0]):
            for m in range(starts[words[p]], starts[words[p] + 1]):
                for k in range(4):
                    box[k] = places[p, k] + modes[m, k] * reaches[p, k]
                    box[k] = box[k] if box[k] > 0 else 0  # a NaN gives 0, too
                    box[k] = box[k] if box[k] < 1 else 1
                    step[k] = <int32_t>(box[k] * steps + <float>0.5)
                cell = &slots[intervals[step[0], step[2]], intervals[step[1], step[3]]]
                new = cell[0] == 0
                slot = cell[0] = cell[0] + new * filled
                filled += new
                total, weight = &sums[slot, 0], modes[m, 4]
                for k in range(4):
                    total[k] += weight * box[k]
                total[4] += weight
        for p in range(slots.shape[0] * slots.shape[1]):
            (&slots[0, 0])[p] = 0
    return filled
