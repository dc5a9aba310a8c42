from libc.math cimport copysignf, fabsf, sqrtf
from libc.stdint cimport int8_t, int32_t, uint8_t
from libc.string cimport memcpy

cdef enum:
    TILE = 64

tile = TILE

ctypedef fused code_t:
    int8_t
    float


cdef inline float largest_size(const float* values, Py_ssize_t count) noexcept nogil:
    """Sizes sort as their bits do, and compilers vectorise the maximum of integers."""
    cdef int32_t bits, largest = 0
    cdef float size
    cdef Py_ssize_t b
    for b in range(count):
        memcpy(&bits, &values[b], 4)
        largest = max(largest, bits & 0x7FFFFFFF)
    memcpy(&size, &largest, 4)
    return size


def pack(const float[:, ::1] values, code_t[:, ::1] codes, float[::1] scales):
    cdef Py_ssize_t i, b, bins = values.shape[1]
    cdef float inverse, rounding = 0.5 if code_t is int8_t else 0
    cdef const float* row
    cdef code_t* out
    with nogil:
        for i in range(values.shape[0]):
            row, out = &values[i, 0], &codes[i, 0]
            scales[i] = max(largest_size(row, bins), <float>1e-30) / (127 * 127)
            inverse = 1 / scales[i]
            for b in range(bins):
                out[b] = <code_t>copysignf(sqrtf(fabsf(row[b]) * inverse) + rounding, row[b])


def unpack(const code_t[:, ::1] codes, const float[::1] scales, float[:, ::1] values):
    cdef Py_ssize_t i, b
    cdef float scale
    with nogil:
        for i in range(codes.shape[0]):
            scale = scales[i]
            for b in range(codes.shape[1]):
                values[i, b] = <float>codes[i, b] * fabsf(codes[i, b]) * scale


def list_filled(
    const code_t[:, ::1] codes, uint8_t[:, ::1] counts, uint8_t[::1] lanes, code_t[::1] filled,
    float[::1] squares,
):
    """`lanes` and `filled` have room for every code that is not zero, and one more."""
    cdef Py_ssize_t t, b, lane, rows, start, found = 0, bins = codes.shape[1]
    cdef uint8_t* lane_out = &lanes[0]
    cdef code_t* code_out = &filled[0]
    cdef const code_t* column
    cdef code_t code
    cdef float total
    with nogil:
        for t in range(counts.shape[0]):
            rows = min(TILE, codes.shape[0] - t * TILE)
            for b in range(bins):
                start, column = found, &codes[t * TILE, b]
                for lane in range(rows):
                    code = column[lane * bins]
                    lane_out[found], code_out[found] = lane, code
                    found += code != 0
                counts[t, b] = found - start
        for t in range(codes.shape[0]):
            total, column = 0, &codes[t, 0]
            for b in range(bins):
                total += <float>column[b] * column[b]
            squares[t] = total
