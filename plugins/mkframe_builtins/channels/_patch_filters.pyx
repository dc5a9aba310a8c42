def add_rectified(
    const float[:, ::1] responses, const float[:, ::1] contrast, float[:, :, ::1] cells
):
    """Add a quarter of each patch's responses over its contrast to its cell: first the positive
    parts, then the negative. `responses` has a row for each value of `contrast`."""
    cdef Py_ssize_t y, x, k, count = responses.shape[1], width = contrast.shape[1]
    cdef const float* own
    cdef float* cell
    cdef float value, gain
    with nogil:
        for y in range(contrast.shape[0]):
            for x in range(width):
                own, cell = &responses[y * width + x, 0], &cells[y // 2, x // 2, 0]
                gain = <float>0.25 / contrast[y, x]
                for k in range(count):
                    value = own[k] * gain
                    cell[k] += value if value > 0 else 0
                    cell[count + k] += -value if value < 0 else 0
