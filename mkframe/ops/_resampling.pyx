from libc.math cimport ceilf, fabsf, floorf, sqrtf
from libc.stdint cimport int8_t, uint8_t

import numpy as np

ctypedef fused value_t:
    int8_t
    uint8_t
    float


cdef inline Py_ssize_t clamped(float place, Py_ssize_t size) noexcept nogil:
    return <Py_ssize_t>min(max(place, <float>0), <float>(size - 1))


cdef inline void blend(
    const value_t* rows, Py_ssize_t count, Py_ssize_t pitch, Py_ssize_t length, float centre,
    float reach, float* out,
) noexcept nogil:
    """The mean of the rows under a triangle. A centre beyond the ends moves to the nearer one."""
    cdef Py_ssize_t i, k, first, last
    cdef float weight, total = 0
    cdef const value_t* row
    centre = min(max(centre, <float>0), <float>(count - 1))
    first, last = clamped(ceilf(centre - reach), count), clamped(floorf(centre + reach), count)
    for i in range(first, last + 1):
        total += reach - fabsf(i - centre)
    weight, row = (reach - fabsf(first - centre)) / total, rows + first * pitch
    for k in range(length):
        out[k] = weight * row[k]
    for i in range(first + 1, last + 1):
        weight, row = (reach - fabsf(i - centre)) / total, rows + i * pitch
        for k in range(length):
            out[k] += weight * row[k]


def resample(
    const value_t[:, :, ::1] cells, const float[:, ::1] boxes, float blur, bint root,
    const float[::1] mean, const float[:, :, ::1] gains, float[:, :, :, ::1] out, Py_ssize_t offset,
):
    """Boxes are in cells. Their grids go to `out[..., offset : offset + depth]`."""
    cdef Py_ssize_t height = cells.shape[0], width = cells.shape[1], depth = cells.shape[2]
    cdef Py_ssize_t box, y, x, k, left, span
    cdef float across, down, reach_x, reach_y, gain
    cdef float[::1] line = np.empty(width * depth, np.float32)
    cdef float* cell
    with nogil:
        for box in range(boxes.shape[0]):
            across = (boxes[box, 2] - boxes[box, 0]) / out.shape[2]
            down = (boxes[box, 3] - boxes[box, 1]) / out.shape[1]
            reach_x, reach_y = max(fabsf(across) * blur, 1), max(fabsf(down) * blur, 1)
            left = clamped(min(boxes[box, 0], boxes[box, 2]) - reach_x - 1, width)
            span = clamped(max(boxes[box, 0], boxes[box, 2]) + reach_x + 1, width) + 1 - left
            for y in range(out.shape[1]):
                blend(
                    &cells[0, left, 0], height, width * depth, span * depth,
                    boxes[box, 1] + (y + 0.5) * down - 0.5, reach_y, &line[0],
                )
                for x in range(out.shape[2]):
                    cell, gain = &out[box, y, x, offset], gains[box, y, x]
                    blend(
                        &line[0], span, depth, depth,
                        boxes[box, 0] + (x + 0.5) * across - 0.5 - left, reach_x, cell,
                    )
                    if root:
                        for k in range(depth):
                            cell[k] = sqrtf(fabsf(cell[k]))
                    for k in range(depth):
                        cell[k] = (cell[k] - mean[k]) * gain
