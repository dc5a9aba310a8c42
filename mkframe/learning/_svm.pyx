from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t, uint8_t
from libc.string cimport memcpy

import numpy as np


cdef class SummedRows:
    """Rows of Σ_k weights[k] grams[k], each summed when it is first asked for."""
    cdef const float[:, :, ::1] grams
    cdef const float[::1] weights
    cdef float[:, ::1] rows
    cdef uint8_t[::1] ready

    def __init__(self, grams, weights, rows):
        self.grams, self.weights, self.rows = grams, weights, rows
        self.ready = np.zeros(len(rows), np.uint8)

    cdef const float* row(self, Py_ssize_t i) noexcept nogil:
        cdef float* total = &self.rows[i, 0]
        cdef const float* part
        cdef Py_ssize_t j, k, n = self.rows.shape[1]
        cdef float weight
        if not self.ready[i]:
            self.ready[i] = True
            for j in range(n):
                total[j] = 0
            for k in range(self.weights.shape[0]):
                weight, part = self.weights[k], &self.grams[k, i, 0]
                if weight != 0:
                    for j in range(n):
                        total[j] += weight * part[j]
        return total


cdef inline int32_t ordered(float value) noexcept nogil:
    """An integer that sorts as the float does. Compilers vectorise the maximum of integers."""
    cdef int32_t bits
    memcpy(&bits, &value, 4)
    return bits ^ ((bits >> 31) & 0x7FFFFFFF)


cdef inline Py_ssize_t argmax(const int32_t* keys, int32_t n) noexcept nogil:
    cdef int32_t t, largest = keys[0], place = 0
    for t in range(n):
        largest = max(largest, keys[t])
    for t in range(n):
        place = max(place, t if keys[t] == largest else 0)
    return place


def solve(
    grams,
    weights,
    const float[::1] diagonal,
    rows,
    const double[:, ::1] bounds,
    double[::1] coefficients,
    double[::1] residuals,
    double tolerance,
):
    """Improve `coefficients` in place, two at a time, and return the bias.

    `residuals` enters as the labels y and is kept at y − K · coefficients. At the optimum, no
    coefficient that may rise has a larger residual than one that may fall. The pair is chosen by
    its second-order gain, as in Fan, Chen and Lin (2005).
    """
    cdef SummedRows kernel = SummedRows(grams, weights, rows)
    cdef int32_t t, n = coefficients.shape[0]
    cdef Py_ssize_t i, j
    cdef int64_t _step
    # Added to a residual, a barrier is 0 where the coefficient may move and −∞ where it may not.
    cdef float[::1] rise = np.where(np.less(coefficients, bounds[1]), 0, -np.inf).astype("f")
    cdef float[::1] fall = np.where(np.greater(coefficients, bounds[0]), 0, -np.inf).astype("f")
    cdef int32_t[::1] keys = np.empty(n, np.int32)
    cdef const float* first
    cdef const float* second
    cdef float top = 0, gap, curvature
    cdef int32_t widest
    cdef double change
    with nogil:
        for i in range(n):
            if coefficients[i] != 0:
                first, change = kernel.row(i), coefficients[i]
                for t in range(n):
                    residuals[t] -= change * first[t]
        for _step in range(<int64_t>1000 * n + 100000):
            for t in range(n):
                keys[t] = ordered(<float>residuals[t] + rise[t])
            i = argmax(&keys[0], n)
            first, top, widest = kernel.row(i), residuals[i], 0
            for t in range(n):
                gap = max(top - <float>residuals[t] + fall[t], <float>0)
                curvature = max(diagonal[i] + diagonal[t] - 2 * first[t], <float>1e-12)
                keys[t] = ordered(gap * gap / curvature)
                widest = max(widest, ordered(gap))
            if widest < ordered(tolerance):
                break
            j = argmax(&keys[0], n)
            second = kernel.row(j)
            curvature = max(diagonal[i] + diagonal[j] - 2 * first[j], <float>1e-12)
            change = min(
                (residuals[i] - residuals[j]) / curvature,
                bounds[1, i] - coefficients[i],
                coefficients[j] - bounds[0, j],
            )
            coefficients[i] += change
            coefficients[j] -= change
            fall[i] = rise[j] = 0
            if coefficients[i] >= bounds[1, i] - 1e-12:
                coefficients[i], rise[i] = bounds[1, i], -INFINITY
            if coefficients[j] <= bounds[0, j] + 1e-12:
                coefficients[j], fall[j] = bounds[0, j], -INFINITY
            for t in range(n):
                residuals[t] -= change * (first[t] - second[t])
    return (top + np.min(np.subtract(residuals, fall))) / 2


def quadratic_forms(const float[:, :, ::1] grams, const float[::1] vector, double[::1] forms):
    """vᵀ K v for each symmetric K, from the lower half of the rows where v is not zero."""
    cdef Py_ssize_t i, j, k
    cdef const float* row
    cdef double total
    with nogil:
        for k in range(grams.shape[0]):
            forms[k] = 0
            for i in range(vector.shape[0]):
                if vector[i] != 0:
                    row, total = &grams[k, i, 0], 0
                    for j in range(i):
                        total += row[j] * vector[j]
                    forms[k] += vector[i] * (2 * total + row[i] * vector[i])
