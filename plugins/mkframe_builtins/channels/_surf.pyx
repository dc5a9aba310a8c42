from libc.math cimport fabsf, sqrtf
from libc.stdint cimport int32_t

# A flat region's responses are rounding, which must not be raised to length 1.
cdef float FLAT = 1e-4


def gather(
    const float[:, :, ::1] responses,
    const int32_t[:, ::1] pixels,
    Py_ssize_t step,
    const float[:, ::1] window,
    float[:, ::1] out,
):
    """`responses` holds dx and dy. A point's first place is at its own pixel in that frame."""
    cdef Py_ssize_t n, cell, j, i, k, top, left
    cdef const float* row
    cdef float dx, dy, sum_x, sum_y, size_x, size_y, length
    with nogil:
        for n in range(pixels.shape[0]):
            for cell in range(16):
                top, left = cell // 4 * 5, cell % 4 * 5
                sum_x = sum_y = size_x = size_y = 0
                for j in range(top, top + 5):
                    row = &responses[pixels[n, 1] + j * step, pixels[n, 0] + left * step, 0]
                    for i in range(5):
                        dx = row[2 * i * step] * window[j, left + i]
                        dy = row[2 * i * step + 1] * window[j, left + i]
                        sum_x, size_x = sum_x + dx, size_x + fabsf(dx)
                        sum_y, size_y = sum_y + dy, size_y + fabsf(dy)
                k = 4 * cell
                out[n, k], out[n, k + 1] = sum_x, sum_y
                out[n, k + 2], out[n, k + 3] = size_x, size_y
            length = 0
            for k in range(64):
                length += out[n, k] * out[n, k]
            length = 1 / (sqrtf(length) + FLAT * step * step)
            for k in range(64):
                out[n, k] *= length
