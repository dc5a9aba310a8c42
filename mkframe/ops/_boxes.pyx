cdef inline bint meets(
    const float* box, const float[:, ::1] others, Py_ssize_t start, Py_ssize_t end, float iou
) noexcept nogil:
    cdef float x1 = box[0], y1 = box[1], x2 = box[2], y2 = box[3], width, height, both
    cdef Py_ssize_t k
    cdef int hits = 0
    for k in range(start, end):
        width = min(x2, others[2, k]) - max(x1, others[0, k])
        height = min(y2, others[3, k]) - max(y1, others[1, k])
        both = (x2 - x1) * (y2 - y1) + others[4, k]
        hits |= (width > 0) & (height > 0) & (width * height > iou * (both - width * height))
    return hits


def suppress(const float[:, ::1] ranked, float iou, Py_ssize_t[::1] kept, float[:, ::1] seen):
    """Fill `kept` with the boxes whose IoU with no earlier kept box is higher, and count them.

    `seen` is room for (5, len(kept)) corners and areas.
    """
    cdef Py_ssize_t i, side, start, count = 0
    with nogil:
        for i in range(ranked.shape[0]):
            if count == kept.shape[0]:
                break
            # Within a run of 64 there is no branch, so the comparisons vectorise.
            for start in range(0, count, 64):
                if meets(&ranked[i, 0], seen, start, min(start + 64, count), iou):
                    break
            else:
                for side in range(4):
                    seen[side, count] = ranked[i, side]
                seen[4, count] = (ranked[i, 2] - ranked[i, 0]) * (ranked[i, 3] - ranked[i, 1])
                kept[count] = i
                count += 1
    return count


def suppress_in_grid(
    const float[:, ::1] ranked, float iou, Py_ssize_t[::1] kept, const Py_ssize_t[:, ::1] spans,
    Py_ssize_t[:, ::1] heads, Py_ssize_t[:, ::1] links,
):
    """As `suppress`, but a box meets only the kept boxes in the cells of a grid that it covers.

    `spans` are each box's first and last cells, as x1 y1 x2 y2. A cell's kept boxes are a linked
    list: `heads` starts as -1, and `links` has a row of a box and the next row for each cover.
    """
    cdef Py_ssize_t i, x, y, link, used = 0, count = 0
    cdef const float* a
    cdef const float* b
    cdef float shared, both
    cdef bint free
    with nogil:
        for i in range(ranked.shape[0]):
            if count == kept.shape[0]:
                break
            a, free = &ranked[i, 0], True
            for y in range(spans[i, 1], spans[i, 3] + 1):
                for x in range(spans[i, 0], spans[i, 2] + 1):
                    link = heads[y, x]
                    while free and link >= 0:
                        b, link = &ranked[links[link, 0], 0], links[link, 1]
                        shared = max(min(a[2], b[2]) - max(a[0], b[0]), 0)
                        shared *= max(min(a[3], b[3]) - max(a[1], b[1]), 0)
                        both = (a[2] - a[0]) * (a[3] - a[1]) + (b[2] - b[0]) * (b[3] - b[1])
                        free = not (shared > 0 and shared > iou * (both - shared))
            if free:
                for y in range(spans[i, 1], spans[i, 3] + 1):
                    for x in range(spans[i, 0], spans[i, 2] + 1):
                        links[used, 0], links[used, 1] = i, heads[y, x]
                        heads[y, x] = used
                        used += 1
                kept[count] = i
                count += 1
    return count
