from libc.math cimport fabsf, sqrtf
from libc.stdint cimport int8_t


def standardise(
    const int8_t[:, ::1] codes, const float[::1] mean, const float[::1] gain, float[:, ::1] out
):
    cdef Py_ssize_t i, j
    with nogil:
        for i in range(out.shape[0]):
            for j in range(out.shape[1]):
                out[i, j] = (codes[i, j] - mean[j]) * gain[j]


def adam_step(
    float[::1] weights, const float[::1] gradient, float[::1] first, float[::1] second,
    float momentum, float memory, float rate, float shrink,
):
    cdef Py_ssize_t i
    cdef float mean, square
    with nogil:
        for i in range(weights.shape[0]):
            mean = momentum * first[i] + (1 - momentum) * gradient[i]
            square = memory * second[i] + (1 - memory) * gradient[i] * gradient[i]
            # A dead unit's moments would decay into subnormal numbers, which are slow.
            first[i] = mean if fabsf(mean) > <float>1e-20 else 0
            second[i] = square + <float>1e-20
            weights[i] = shrink * weights[i] - rate * mean / (sqrtf(square) + <float>1e-8)
