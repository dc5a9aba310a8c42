cdef inline bint exceeds(const float* a, const float* b, float overlap) noexcept nogil:
    cdef float width = min(a[2], b[2]) - max(a[0], b[0])
    cdef float height = min(a[3], b[3]) - max(a[1], b[1])
    cdef float both = (a[2] - a[0]) * (a[3] - a[1]) + (b[2] - b[0]) * (b[3] - b[1])
    return width > 0 and height > 0 and width * height > overlap * (both - width * height)


def suppress(const float[:, ::1] ranked, float overlap, Py_ssize_t[::1] kept):
    """Fill `kept` with the boxes that no earlier kept box overlaps more, and count them."""
    cdef Py_ssize_t i, k, count = 0
    with nogil:
        for i in range(ranked.shape[0]):
            if count == kept.shape[0]:
                break
            for k in range(count):
                if exceeds(&ranked[i, 0], &ranked[kept[k], 0], overlap):
                    break
            else:
                kept[count] = i
                count += 1
    return count
