from libc.math cimport ceilf, fabs, fabsf, sqrtf
from libc.stdint cimport int32_t, uint16_t, uint32_t

import numpy as np

cdef enum:
    MAX_LEVEL = 16
    LANES = 32  # independent sums, enough to hide the latency of an addition

max_level = MAX_LEVEL
lanes = LANES

ctypedef fused count_t:
    uint16_t
    uint32_t

ctypedef fused sum_t:
    uint16_t
    uint32_t
    double

cdef struct Layout:
    Py_ssize_t rows, columns, pitch, depth, bins
    int level, norm
    float unit


def scatter(
    count_t[:, :, ::1] sums,
    const int32_t[::1] cells,
    const uint16_t[::1] words,
    const count_t[::1] counts,
):
    cdef int32_t columns = sums.shape[1] - 1
    cdef Py_ssize_t i
    with nogil:
        for i in range(cells.shape[0]):
            sums[cells[i] // columns + 1, cells[i] % columns + 1, words[i]] += counts[i]


def integrate(sum_t[:, :, ::1] sums):
    cdef Py_ssize_t y, i, pitch = sums.shape[2], length = sums.shape[1] * pitch
    cdef sum_t* row
    with nogil:
        for y in range(1, sums.shape[0]):
            row = &sums[y, 0, 0]
            for i in range(pitch, length):
                row[i] += row[i - pitch]
            for i in range(length):
                row[i] += row[i - length]


cdef inline float edge(float start, float end, int i, int level, Py_ssize_t size) noexcept nogil:
    cdef float position = start + (end - start) * i / level
    return min(position, <float>size) if position > 0 else 0  # a NaN gives 0, too


cdef inline float snapped(float position) noexcept nogil:
    """The border between cells that has the same centres of cells on either side."""
    return ceilf(position - <float>0.5)


def fill_edges(const float[:, ::1] intervals, Py_ssize_t size, bint whole, float[:, ::1] edges):
    cdef int i, level = edges.shape[0] - 1
    cdef Py_ssize_t n
    cdef float position
    with nogil:
        for i in range(level + 1):
            for n in range(intervals.shape[0]):
                position = edge(intervals[n, 0], intervals[n, 1], i, level, size)
                edges[i, n] = snapped(position) if whole else position


cdef inline void count_cells(
    const count_t* sums, const Layout* layout, const float* box, float* out
) noexcept nogil:
    """Writes up to 15 zeros past the last bin."""
    cdef Py_ssize_t[MAX_LEVEL + 1] xs, ys
    cdef Py_ssize_t i, j, b, pitch = layout.pitch
    cdef int level = layout.level
    cdef const count_t* top
    cdef const count_t* bottom
    for i in range(level + 1):
        xs[i] = <Py_ssize_t>snapped(edge(box[0], box[2], i, level, layout.columns))
        ys[i] = <Py_ssize_t>snapped(edge(box[1], box[3], i, level, layout.rows))
        xs[i] *= pitch
        ys[i] *= pitch * (layout.columns + 1)
    for j in range(level):
        top, bottom = sums + ys[j], sums + ys[j + 1]
        for i in range(level):
            for b in range(pitch):
                out[b] = <int32_t><count_t>(
                    bottom[xs[i + 1] + b] - bottom[xs[i] + b] - top[xs[i + 1] + b] + top[xs[i] + b]
                )
            out += layout.depth


cdef inline void weigh_cells(
    const double* sums, const Layout* layout, const float* box, float* out, double* corners
) noexcept nogil:
    """The integral of a piecewise constant map is bilinear between the corners of its cells."""
    cdef Py_ssize_t[MAX_LEVEL + 1] xs, ys
    cdef double[MAX_LEVEL + 1] us, vs
    cdef Py_ssize_t i, j, b, depth = layout.depth, down = depth * (layout.columns + 1)
    cdef int level = layout.level
    cdef Py_ssize_t line = (level + 1) * depth
    cdef const double* near
    cdef double* corner = corners
    cdef double upper, lower, value
    for i in range(level + 1):
        us[i] = edge(box[0], box[2], i, level, layout.columns)
        vs[i] = edge(box[1], box[3], i, level, layout.rows)
        xs[i] = min(<Py_ssize_t>us[i], layout.columns - 1)
        ys[i] = min(<Py_ssize_t>vs[i], layout.rows - 1)
        us[i] -= xs[i]
        vs[i] -= ys[i]
    for j in range(level + 1):
        for i in range(level + 1):
            near = sums + ys[j] * down + xs[i] * depth
            for b in range(depth):
                upper = near[b] + us[i] * (near[b + depth] - near[b])
                lower = near[b + down] + us[i] * (near[b + down + depth] - near[b + down])
                corner[b] = upper + vs[j] * (lower - upper)
            corner += depth
    for j in range(level):
        corner = corners + j * line
        for b in range(level * depth):
            lower = corner[b + line + depth]
            value = lower - corner[b + line] - corner[b + depth] + corner[b]
            # What is left of an empty cell is rounding, which a norm would blow up.
            out[b] = value if fabs(value) > 1e-13 * fabs(lower) else 0
        out += level * depth


cdef inline float histogram(
    const sum_t* sums, const Layout* layout, const float* box, float* out, double* corners
) noexcept nogil:
    """Pool one box into `out`, and return what normalising divides it by."""
    cdef float[LANES] partial
    cdef Py_ssize_t group, lane
    cdef float total = 0
    if sum_t is double:
        weigh_cells(sums, layout, box, out, corners)
    else:
        count_cells(sums, layout, box, out)
    if layout.norm == 0:
        return 1 / layout.unit
    for lane in range(LANES):
        partial[lane] = 0
    for group in range((layout.bins + LANES - 1) // LANES):
        if layout.norm == 1:
            for lane in range(LANES):
                partial[lane] += fabsf(out[lane])
        else:
            for lane in range(LANES):
                partial[lane] += out[lane] * out[lane]
        out += LANES
    for lane in range(LANES):
        total += partial[lane]
    if total == 0:
        return 1
    return total if layout.norm == 1 else sqrtf(total)


cdef inline float hinges(
    const float* values, const float* knots, Py_ssize_t count, const float* slopes, Py_ssize_t groups
) noexcept nogil:
    cdef float[LANES] partial
    cdef Py_ssize_t _group, k, lane
    cdef float knot, total = 0
    for lane in range(LANES):
        partial[lane] = 0
    for _group in range(groups):
        for k in range(count):
            knot = knots[k]
            for lane in range(LANES):
                partial[lane] += slopes[lane] * (values[lane] if values[lane] < knot else knot)
            slopes += LANES
        values += LANES
    for lane in range(LANES):
        total += partial[lane]
    return total


cdef class Scratch:
    """The layout of a block, and room for one histogram of it."""
    cdef Layout layout
    cdef float[::1] values
    cdef double[::1] corners

    def __init__(self, Py_ssize_t rows, Py_ssize_t columns, Py_ssize_t pitch, tuple block):
        depth, level, norm, unit = block
        self.layout = Layout(rows - 1, columns - 1, pitch, depth, level**2 * depth, level, norm, unit)
        self.values = np.zeros(self.layout.bins + 2 * LANES, np.float32)
        self.corners = np.empty((level + 1) ** 2 * depth)


def pool(const sum_t[:, :, ::1] sums, tuple block, const float[:, ::1] boxes, float[:, ::1] pooled):
    cdef Scratch scratch = Scratch(sums.shape[0], sums.shape[1], sums.shape[2], block)
    cdef float* values = &scratch.values[0]
    cdef Py_ssize_t i, b
    cdef float factor
    with nogil:
        for i in range(boxes.shape[0]):
            factor = 1 / histogram(
                &sums[0, 0, 0], &scratch.layout, &boxes[i, 0], values, &scratch.corners[0]
            )
            for b in range(pooled.shape[1]):
                pooled[i, b] = values[b] * factor


def sum_hinges(
    const sum_t[:, :, ::1] sums,
    tuple block,
    const float[:, ::1] boxes,
    const float[::1] knots,
    const float[:, :, ::1] slopes,
    float[::1] scores,
):
    cdef Scratch scratch = Scratch(sums.shape[0], sums.shape[1], sums.shape[2], block)
    cdef float* values = &scratch.values[0]
    cdef float[::1] scaled = np.empty(knots.shape[0], np.float32)
    cdef Py_ssize_t i, k
    cdef float norm
    with nogil:
        for i in range(boxes.shape[0]):
            norm = histogram(
                &sums[0, 0, 0], &scratch.layout, &boxes[i, 0], values, &scratch.corners[0]
            )
            # min(h / norm, t) = min(h, t · norm) / norm, which spares a pass over the bins.
            for k in range(knots.shape[0]):
                scaled[k] = knots[k] * norm
            scores[i] = hinges(
                values, &scaled[0], knots.shape[0], &slopes[0, 0, 0], slopes.shape[0]
            ) / norm
