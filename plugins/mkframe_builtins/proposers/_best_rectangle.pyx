from libc.stdint cimport INT64_MIN, int64_t

cdef struct Sums:
    const int64_t* gains
    const int64_t* losses
    Py_ssize_t columns

cdef struct Set:
    # Ranges with both ends included. A bottom is the row after the rectangle's last.
    Py_ssize_t first_top, last_top, first_bottom, last_bottom
    Py_ssize_t left, right
    int64_t bound


cdef inline void set_bound(const Sums* sums, Set* s) noexcept nogil:
    """The best run of columns, by Kadane's pass."""
    cdef Py_ssize_t x, start = 0, width = sums.columns
    cdef Py_ssize_t inner_bottom = max(s.first_bottom, s.last_top)
    cdef const int64_t* outer_low = sums.gains + s.last_bottom * width
    cdef const int64_t* outer_high = sums.gains + s.first_top * width
    cdef const int64_t* inner_low = sums.losses + inner_bottom * width
    cdef const int64_t* inner_high = sums.losses + s.last_top * width
    cdef int64_t run = 0
    s.bound = INT64_MIN
    if s.first_top >= s.last_bottom:
        return
    for x in range(width):
        start = x if run <= 0 else start
        run = max(run, 0) + outer_low[x] - outer_high[x] + inner_low[x] - inner_high[x]
        if run > s.bound:
            s.bound, s.left, s.right = run, start, x + 1


cdef inline bint may_beat(const Set* s, const Set* best) noexcept nogil:
    if s.bound != best.bound or s.bound == INT64_MIN:
        return s.bound > best.bound
    if s.first_top != best.first_top:
        return s.first_top < best.first_top
    return s.first_bottom < best.first_bottom


cdef void branch(const Sums* sums, Set s, Set* best) noexcept nogil:
    cdef Set first = s, second = s
    if not may_beat(&s, best):
        return
    if s.last_top - s.first_top > s.last_bottom - s.first_bottom:
        first.last_top = (s.first_top + s.last_top) // 2
        second.first_top = first.last_top + 1
    elif s.last_bottom > s.first_bottom:
        first.last_bottom = (s.first_bottom + s.last_bottom) // 2
        second.first_bottom = first.last_bottom + 1
    else:
        best[0] = s
        return
    set_bound(sums, &first)
    set_bound(sums, &second)
    if second.bound > first.bound:
        first, second = second, first
    branch(sums, first, best)
    branch(sums, second, best)


def search(const int64_t[:, ::1] gains, const int64_t[:, ::1] losses):
    """The arrays are the positive and the negative values, summed down each column from 0."""
    cdef Py_ssize_t rows = gains.shape[0] - 1
    cdef Sums sums = Sums(&gains[0, 0], &losses[0, 0], gains.shape[1])
    cdef Set every = Set(0, rows - 1, 1, rows, 0, 0, 0), best = every
    best.bound = INT64_MIN
    with nogil:
        set_bound(&sums, &every)
        branch(&sums, every, &best)
    return best.left, best.first_top, best.right, best.first_bottom, best.bound
