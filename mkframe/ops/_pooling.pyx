from libc.math cimport ceilf, fabs, fabsf, sqrtf
from libc.stdint cimport INT16_MAX, int16_t, int32_t, uint16_t, uint32_t

import numpy as np

cdef enum:
    MAX_LEVEL = 16
    LANES = 32  # independent sums, enough to hide the latency of an addition

max_level = MAX_LEVEL

ctypedef fused count_t:
    uint16_t
    uint32_t

ctypedef fused sum_t:
    uint16_t
    uint32_t
    double

ctypedef fused value_t:
    float
    int16_t

cdef struct Layout:
    Py_ssize_t rows, columns, pitch, depth, bins
    int level, norm
    float unit


def scatter(
    count_t[:, :, ::1] sums,
    const int32_t[::1] cells,
    const uint16_t[::1] words,
    const count_t[::1] counts,
    Py_ssize_t depth,
):
    """Count each word in its cell, and all of them in the bin after the last."""
    cdef count_t* cell
    cdef int32_t columns = sums.shape[1] - 1
    cdef Py_ssize_t i
    with nogil:
        for i in range(cells.shape[0]):
            cell = &sums[cells[i] // columns + 1, cells[i] % columns + 1, 0]
            cell[words[i]] += counts[i]
            cell[depth] += counts[i]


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


def count_words(
    const int32_t[::1] columns,
    const int32_t[::1] rows,
    const uint16_t[::1] words,
    const float[::1] amounts,
    const float[:, ::1] xs,
    const float[:, ::1] ys,
    float[:, :, :, ::1] pooled,
):
    """`xs` and `ys` are (level + 1, boxes) edges, between the cells that the words lie in."""
    cdef Py_ssize_t n, i, j, p
    cdef uint32_t left, top, width, height, x, y
    cdef float* counts
    with nogil:
        for n in range(pooled.shape[0]):
            for j in range(pooled.shape[1]):
                for i in range(pooled.shape[2]):
                    left, top, counts = <uint32_t>xs[i, n], <uint32_t>ys[j, n], &pooled[n, j, i, 0]
                    width = <uint32_t>max(xs[i + 1, n] - left, 0)
                    height = <uint32_t>max(ys[j + 1, n] - top, 0)
                    for p in range(words.shape[0]):
                        x, y = columns[p] - left, rows[p] - top  # large if they would be negative
                        if (x < width) & (y < height):
                            counts[words[p]] += amounts[p]


cdef inline void count_cells(
    const count_t* sums, const Layout* layout, const float* box, int16_t gain, value_t* out
) noexcept nogil:
    """Writes 16 zeros past the last bin. Integer output is amplified, and capped."""
    cdef Py_ssize_t[MAX_LEVEL + 1] xs, ys
    cdef Py_ssize_t i, j, b, left, right, pitch = layout.pitch
    cdef int level = layout.level
    cdef const count_t* top
    cdef const count_t* bottom
    cdef count_t count, cap = INT16_MAX // gain
    for i in range(level + 1):
        xs[i] = pitch * <Py_ssize_t>snapped(edge(box[0], box[2], i, level, layout.columns))
        ys[i] = pitch * <Py_ssize_t>snapped(edge(box[1], box[3], i, level, layout.rows))
    for j in range(level):
        top = sums + ys[j] * (layout.columns + 1)
        bottom = sums + ys[j + 1] * (layout.columns + 1)
        for i in range(level):
            left, right = xs[i], xs[i + 1]
            for b in range(pitch):
                count = bottom[right + b] - bottom[left + b] - top[right + b] + top[left + b]
                if value_t is float:
                    out[b] = <int32_t>count
                else:
                    out[b] = <int16_t>(count if count < cap else cap) * gain
            out += layout.depth
    for b in range(16):
        out[b] = 0


cdef inline uint16_t mass_of(
    const uint16_t* sums, const Layout* layout, const float* box
) noexcept nogil:
    """The number of words in a box, from the bin after the last."""
    cdef Py_ssize_t[2] xs, ys
    cdef int i, level = layout.level
    for i in range(2):
        xs[i] = <Py_ssize_t>snapped(edge(box[0], box[2], i * level, level, layout.columns))
        ys[i] = <Py_ssize_t>snapped(edge(box[1], box[3], i * level, level, layout.rows))
        xs[i] *= layout.pitch
        ys[i] *= layout.pitch * (layout.columns + 1)
    sums += layout.depth
    return sums[ys[1] + xs[1]] - sums[ys[1] + xs[0]] - sums[ys[0] + xs[1]] + sums[ys[0] + xs[0]]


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
    cdef Py_ssize_t _group, lane
    cdef float total = 0
    if sum_t is double:
        weigh_cells(sums, layout, box, out, corners)
    else:
        count_cells(sums, layout, box, 1, out)
    if layout.norm == 0:
        return 1 / layout.unit
    for lane in range(LANES):
        partial[lane] = 0
    for _group in range((layout.bins + LANES - 1) // LANES):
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
    const value_t* values, Py_ssize_t bins, const value_t* knots, const value_t* slopes,
    const float* units, Py_ssize_t count,
) noexcept nogil:
    """Two knots share one pass over the values."""
    cdef Py_ssize_t pair, b
    cdef value_t low, high, first, second
    cdef float total = 0
    cdef float real_first, real_second
    cdef int32_t whole_first, whole_second
    for pair in range(count // 2):
        low, high = knots[2 * pair], knots[2 * pair + 1]
        real_first = real_second = whole_first = whole_second = 0
        for b in range(bins):
            first = values[b] if values[b] < low else low
            second = values[b] if values[b] < high else high
            if value_t is float:
                real_first += slopes[b] * first
                real_second += slopes[bins + b] * second
            else:
                whole_first += slopes[b] * first
                whole_second += slopes[bins + b] * second
        total += (real_first + whole_first) * units[2 * pair]
        total += (real_second + whole_second) * units[2 * pair + 1]
        slopes += 2 * bins
    return total


cdef class Scratch:
    """The layout of a block, and room for one histogram of it."""
    cdef Layout layout
    cdef float[::1] room
    cdef float* values
    cdef double[::1] corners

    def __init__(self, Py_ssize_t rows, Py_ssize_t columns, Py_ssize_t pitch, tuple block):
        depth, level, norm, unit = block
        bins = level**2 * depth
        self.layout = Layout(rows - 1, columns - 1, pitch, depth, bins, level, norm, unit)
        self.room = np.zeros(bins + 3 * LANES, np.float32)
        self.values = &self.room[0] + (64 - <size_t>&self.room[0] % 64) // 4  # on a cache line
        self.corners = np.empty((level + 1) ** 2 * depth)


def pool(const sum_t[:, :, ::1] sums, tuple block, const float[:, ::1] boxes, float[:, ::1] pooled):
    cdef Scratch scratch = Scratch(sums.shape[0], sums.shape[1], sums.shape[2], block)
    cdef float* values = scratch.values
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
    const value_t[:, ::1] slopes,
    const float[::1] units,
    float full_scale,
    float[::1] scores,
):
    """With 16-bit slopes, a box's counts are amplified until their sum nears `full_scale`."""
    cdef Scratch scratch = Scratch(sums.shape[0], sums.shape[1], sums.shape[2], block)
    cdef value_t* values = <value_t*>scratch.values
    cdef value_t[::1] scaled = np.empty(knots.shape[0], np.asarray(slopes).dtype)
    cdef Py_ssize_t i, k
    cdef float norm = 1
    cdef int16_t gain
    with nogil:
        for i in range(boxes.shape[0]):
            if value_t is float:
                norm = histogram(
                    &sums[0, 0, 0], &scratch.layout, &boxes[i, 0], values, &scratch.corners[0]
                )
            elif sum_t is uint16_t:
                norm = max(mass_of(&sums[0, 0, 0], &scratch.layout, &boxes[i, 0]), 1)
                gain = <int16_t>max(min(full_scale / norm, <float>INT16_MAX), <float>1)
                count_cells(&sums[0, 0, 0], &scratch.layout, &boxes[i, 0], gain, values)
                norm *= gain
            # min(h / norm, t) = min(h, t · norm) / norm, which spares a pass over the bins.
            for k in range(knots.shape[0]):
                if value_t is float:
                    scaled[k] = knots[k] * norm
                else:
                    scaled[k] = <int16_t>min(knots[k] * norm + <float>0.5, <float>INT16_MAX)
            scores[i] = hinges(
                values, slopes.shape[1], &scaled[0], &slopes[0, 0], &units[0], knots.shape[0]
            ) / norm
