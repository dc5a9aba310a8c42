cdef inline bint meets(
    const float* box, const float[:, ::1] others, Py_ssize_t start, Py_ssize_t end, float overlap
) noexcept nogil:
    cdef float x1 = box[0], y1 = box[1], x2 = box[2], y2 = box[3], width, height, both
    cdef Py_ssize_t k
    cdef int hits = 0
    for k in range(start, end):
        width = min(x2, others[2, k]) - max(x1, others[0, k])
        height = min(y2, others[3, k]) - max(y1, others[1, k])
        both = (x2 - x1) * (y2 - y1) + others[4, k]
        hits |= (width > 0) & (height > 0) & (width * height > overlap * (both - width * height))
    return hits


def suppress(const float[:, ::1] ranked, float overlap, Py_ssize_t[::1] kept, float[:, ::1] seen):
    """Fill `kept` with the boxes that no earlier kept box overlaps more, and count them.

    `seen` is room for (5, len(kept)) corners and areas.
    """
    cdef Py_ssize_t i, side, start, count = 0
    with nogil:
        for i in range(ranked.shape[0]):
            if count == kept.shape[0]:
                break
            # Within a run of 64 there is no branch, so the comparisons vectorise.
            for start in range(0, count, 64):
                if meets(&ranked[i, 0], seen, start, min(start + 64, count), overlap):
                    break
            else:
                for side in range(4):
                    seen[side, count] = ranked[i, side]
                seen[4, count] = (ranked[i, 2] - ranked[i, 0]) * (ranked[i, 3] - ranked[i, 1])
                kept[count] = i
                count += 1
    return count
