include "mkframe/ops/vector.pxi"

cdef enum:
    CHUNK = 192  # terms whose rows of the matrix stay in the first cache


cdef inline void add_tile(
    const float* values, const Py_ssize_t* rows, const Py_ssize_t* columns, Py_ssize_t terms,
    const vector* panel, Py_ssize_t width, float* out,
) noexcept nogil:
    cdef vector[8] left, right
    cdef Py_ssize_t row, k
    cdef float value
    for row in range(ROWS):
        left[row], right[row] = (<vector*>&out[row * width])[0], (<vector*>&out[row * width])[1]
    for k in range(terms):
        for row in range(ROWS):
            value = (values + rows[row])[columns[k]]
            left[row] += value * panel[2 * k]
            right[row] += value * panel[2 * k + 1]
    for row in range(ROWS):
        (<vector*>&out[row * width])[0], (<vector*>&out[row * width])[1] = left[row], right[row]


def add_product(
    const float[::1] values, const Py_ssize_t[::1] rows, const Py_ssize_t[::1] columns,
    const float[:, ::1] matrix, float[:, ::1] out,
):
    """out[i] += Σ_k values[rows[i] + columns[k]] × matrix[k], for a multiple of 8 rows."""
    cdef Py_ssize_t chunk, part, tile, k, first, terms, width = out.shape[1]
    cdef Py_ssize_t lanes = 2 * sizeof(vector) // sizeof(float)
    cdef float[32 * CHUNK + 16] room
    cdef vector* panel = <vector*>((<size_t>room + 63) & ~<size_t>63)  # on a cache line
    cdef const vector* source
    with nogil:
        for chunk in range((columns.shape[0] + CHUNK - 1) // CHUNK):
            first = chunk * CHUNK
            terms = min(CHUNK, columns.shape[0] - first)
            for part in range(width // lanes):
                for k in range(terms):
                    source = <const vector*>&matrix[first + k, part * lanes]
                    panel[2 * k], panel[2 * k + 1] = source[0], source[1]
                for tile in range(rows.shape[0] // ROWS):
                    add_tile(
                        &values[0], &rows[tile * ROWS], &columns[first], terms, panel, width,
                        &out[tile * ROWS, part * lanes],
                    )
