from libc.stdint cimport int32_t

cdef enum:
    LEVEL = 4
    CELLS = 16
    SIZES = 3
    DEPTH = 48  # SIZES × CELLS

level, sizes = LEVEL, SIZES


def integrate(const int32_t[:, :, ::1] words, const float[:, ::1] weights, float[:, :, ::1] sums):
    """The integral image of the weights of (layers, rows, columns) words."""
    cdef Py_ssize_t y, x, layer, k
    cdef float[DEPTH] row
    cdef const float* own
    cdef const float* above
    cdef float* out
    with nogil:
        for y in range(words.shape[1]):
            for k in range(DEPTH):
                row[k] = 0
            for x in range(words.shape[2]):
                for layer in range(words.shape[0]):
                    own = &weights[words[layer, y, x], 0]
                    for k in range(DEPTH):
                        row[k] += own[k]
                above, out = &sums[y, x + 1, 0], &sums[y + 1, x + 1, 0]
                for k in range(DEPTH):
                    out[k] = above[k] + row[k]


def read_boxes(
    const float[:, :, ::1] sums,
    const float[:, ::1] xs,
    const float[:, ::1] ys,
    const float[::1] places,
    float[::1] scores,
):
    """Each box's mean weight. `xs` and `ys` are its cells' edges, and `places` its size's number.

    Between two sizes, their weights are interpolated.
    """
    cdef Py_ssize_t n, i, j, size, left, right, pitch = sums.shape[1] * DEPTH
    cdef const float* top
    cdef const float* bottom
    cdef float smaller, larger, area
    with nogil:
        for n in range(scores.shape[0]):
            size, smaller, larger = min(<Py_ssize_t>places[n], SIZES - 2), 0, 0
            for j in range(LEVEL):
                top = &sums[0, 0, size * CELLS + j * LEVEL] + <Py_ssize_t>ys[j, n] * pitch
                bottom = &sums[0, 0, size * CELLS + j * LEVEL] + <Py_ssize_t>ys[j + 1, n] * pitch
                for i in range(LEVEL):
                    left = <Py_ssize_t>xs[i, n] * DEPTH + i
                    right = <Py_ssize_t>xs[i + 1, n] * DEPTH + i
                    smaller += bottom[right] - bottom[left] - top[right] + top[left]
                    left, right = left + CELLS, right + CELLS
                    larger += bottom[right] - bottom[left] - top[right] + top[left]
            area = max((xs[LEVEL, n] - xs[0, n]) * (ys[LEVEL, n] - ys[0, n]), <float>1)
            scores[n] = (smaller + (places[n] - size) * (larger - smaller)) / area
