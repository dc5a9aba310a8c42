from libc.math cimport fabsf, sqrtf
from libc.stdint cimport int32_t, uint8_t, uint32_t

import numpy as np

# As many of a pixel's 8 orientations as one register holds.
cdef extern from *:
    """
    #if !defined(__GNUC__)
    typedef uint32_t mkframe_sums;
    #elif defined(__AVX2__)
    typedef uint32_t mkframe_sums __attribute__((vector_size(32), aligned(4)));
    #else
    typedef uint32_t mkframe_sums __attribute__((vector_size(16), aligned(4)));
    #endif
    """
    ctypedef uint32_t sums_t "mkframe_sums"


cdef inline void split_gradients(
    const float* above, const float* row, const float* below, Py_ssize_t width, float unit,
    int32_t* orientations, int32_t* lower, int32_t* upper,
) noexcept nogil:
    """Share each pixel's gradient between its two nearest orientations, in whole units."""
    cdef Py_ssize_t x
    cdef float dx, dy, size, ratio, angle, share
    cdef int32_t whole
    for x in range(width):
        dx, dy = row[x + 1] - row[x - 1], below[x] - above[x]
        size = sqrtf(dx * dx + dy * dy) * (<float>0.5 * unit)
        # The angle in eighths of a turn. A cubic gives the arctangent to 0.3 degrees.
        ratio = (fabsf(dy) - fabsf(dx)) / (fabsf(dy) + fabsf(dx) + <float>1e-20)
        angle = 1 + ratio * (<float>1.2416 - <float>0.2416 * ratio * ratio)
        angle = 4 - angle if dx < 0 else angle
        angle = 8 - angle if dy < 0 else angle
        whole = <int32_t>angle
        share = size * (angle - whole)
        orientations[x] = whole & 7
        upper[x] = <int32_t>(share + <float>0.5)
        lower[x] = <int32_t>(size - share + <float>0.5)


cdef inline void sum_twice(
    const sums_t* newest, const sums_t* middle, const sums_t* oldest,
    Py_ssize_t width, Py_ssize_t length, sums_t* out,
) noexcept nogil:
    """The double running sum along three rows' second difference, which is 0 past `width`."""
    cdef Py_ssize_t parts = 8 * sizeof(uint32_t) // sizeof(sums_t), part, x, i
    cdef sums_t once, twice
    for part in range(parts):
        once = newest[0] * 0
        twice = once
        for x in range(length):
            i = x * parts + part
            if x < width:
                once += newest[i] - 2 * middle[i] + oldest[i]
            twice += once
            out[i] = twice


def filter_orientations(
    const float[:, ::1] framed, int cell, const uint8_t[::1] wanted, float[:, :, ::1] cells
):
    """Filter the 8 orientation planes by a triangle, and keep the wanted rows.

    The triangle is the second difference, over `cell` pixels, of a double running sum. The sums
    are integers, which may wrap around and do not drift.
    """
    cdef Py_ssize_t height = framed.shape[0] - 2, width = framed.shape[1] - 2
    cdef Py_ssize_t span = cells.shape[1], ring = 2 * cell + 1, x, y, i, kept = 0
    cdef float unit = 2.0**31 / 1.5 / max(cell, 4) ** 4
    cdef float factor = 1 / (unit * <float>cell * cell * cell * cell)
    cdef int32_t[:, ::1] split = np.empty((3, width), np.int32)
    cdef uint32_t[::1] once = np.zeros(8 * width, np.uint32)
    cdef uint32_t[:, ::1] twice = np.zeros((ring, 8 * width), np.uint32)
    cdef uint32_t[::1] line = np.zeros(8 * (span + 2 * cell + 1), np.uint32)
    cdef uint32_t* newest
    cdef uint32_t* middle
    cdef uint32_t* oldest
    cdef uint32_t* sums = &line[0]
    cdef uint32_t* inside = sums + 8 * (3 * cell + 1)
    cdef float* out
    with nogil:
        # Row y of the image completes the triangle that is centred on row y − cell + 1.
        for y in range(-cell - 1, height + 3 * cell - 1):
            if 0 <= y < height:
                split_gradients(
                    &framed[y, 1], &framed[y + 1, 1], &framed[y + 2, 1], width, unit,
                    &split[0, 0], &split[1, 0], &split[2, 0],
                )
                for x in range(width):
                    once[8 * x + split[0, x]] += split[1, x]
                    once[8 * x + ((split[0, x] + 1) & 7)] += split[2, x]
            newest, middle = &twice[(y + ring) % ring, 0], &twice[(y + 2 * ring - 1) % ring, 0]
            for i in range(8 * width):
                newest[i] = middle[i] + once[i]
            if not wanted[y + cell + 1]:
                continue
            middle = &twice[(y + 2 * ring - cell) % ring, 0]
            oldest = &twice[(y + ring + 1) % ring, 0]
            sum_twice(
                <sums_t*>newest, <sums_t*>middle, <sums_t*>oldest,
                width, width + 3 * cell, <sums_t*>inside,
            )
            out = &cells[kept, 0, 0]
            kept += 1
            for i in range(8 * span):
                out[i] = factor * <int32_t>(sums[i + 16 * cell] - 2 * sums[i + 8 * cell] + sums[i])


cdef inline float total(const float* values, const float* factors) noexcept nogil:
    cdef float[32] partial
    cdef float result = 0
    cdef Py_ssize_t i
    for i in range(32):
        partial[i] = (values[i] * factors[i] + values[i + 32] * factors[i + 32]) + (
            values[i + 64] * factors[i + 64] + values[i + 96] * factors[i + 96]
        )
    for i in range(32):
        result += partial[i]
    return result


def gather(
    const float[:, :, ::1] cells,
    const int32_t[::1] rows,
    const int32_t[:, ::1] pixels,
    const int32_t[::1] offsets,
    const float[:, ::1] weights,
    float[:, :] descriptors,
    float[::1] contrast,
):
    """Join each point's 16 cells; normalise, cut at 0.2, and normalise again."""
    cdef float[128] values, window, ones
    cdef Py_ssize_t p, i, j, o
    cdef const float* cell
    cdef float* out
    cdef float limit, factor
    if descriptors.shape[0] and descriptors.strides[1] != sizeof(float):
        raise ValueError("each descriptor must be contiguous")
    with nogil:
        for i in range(128):
            window[i], ones[i] = weights[i // 32, i // 8 % 4], 1
        for p in range(pixels.shape[0]):
            for j in range(4):
                for i in range(4):
                    cell = &cells[rows[pixels[p, 1] + offsets[j]], pixels[p, 0] + offsets[i], 0]
                    for o in range(8):
                        values[32 * j + 8 * i + o] = cell[o] * window[32 * j + 8 * i + o]
            contrast[p] = total(values, ones)
            limit = <float>0.2 * sqrtf(total(values, values))
            for i in range(128):
                values[i] = values[i] if values[i] < limit else limit
            factor = 1 / (sqrtf(total(values, values)) + <float>1e-12)
            out = &descriptors[p, 0]
            for i in range(128):
                out[i] = values[i] * factor
