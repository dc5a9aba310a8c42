from libc.stdint cimport int8_t, int32_t, uint8_t, uint32_t

import numpy as np

cdef enum:
    TILE = 64
    CHUNK = 96  # bins of a tile that are expanded at once, and stay in the first cache
    QUERIES = 512  # queries that share one expansion

ctypedef fused code_t:
    int8_t
    float

# Stands for an empty bin where reciprocals are taken. Four such reciprocals multiply to 1e36.
cdef float NEARLY_ZERO = 1e-9
nearly_zero = NEARLY_ZERO

# For each 8-bit code: its square, and the reciprocal of that.
cdef float[2][256] POWERS = [
    [code**2 for code in range(256)], [1.0 / max(code, 1) ** 2 for code in range(256)]
]


cdef inline void add_harmonic_means(
    const float* tile, const int32_t* rows, const float* values, Py_ssize_t count, float* total
) noexcept nogil:
    """xy / (x + y) = 1 / (1/x + 1/y), and four such fractions can share one division."""
    cdef float[TILE] sums
    cdef Py_ssize_t _four, lane
    cdef float a, b, c, d
    for lane in range(TILE):
        sums[lane] = total[lane]
    for _four in range(count // 4):
        for lane in range(TILE):
            a, b = tile[rows[0] + lane] + values[0], tile[rows[1] + lane] + values[1]
            c, d = tile[rows[2] + lane] + values[2], tile[rows[3] + lane] + values[3]
            sums[lane] += ((a + b) * (c * d) + (c + d) * (a * b)) / ((a * b) * (c * d))
        rows += 4
        values += 4
    for lane in range(TILE):
        total[lane] = sums[lane]


cdef inline void add_minima(
    const float* tile, const int32_t* rows, const float* values, Py_ssize_t count, float* total
) noexcept nogil:
    cdef float[TILE] sums
    cdef Py_ssize_t i, lane
    cdef const float* row
    for lane in range(TILE):
        sums[lane] = total[lane]
    for i in range(count):
        row = tile + rows[i]
        for lane in range(TILE):
            sums[lane] += row[lane] if row[lane] < values[i] else values[i]
    for lane in range(TILE):
        total[lane] = sums[lane]


cdef inline void expand(
    const uint32_t* starts, const uint8_t* lanes, const code_t* codes, const float* scales,
    const int32_t* bins, Py_ssize_t count, bint reciprocal, float* tile,
) noexcept nogil:
    """Write some bins of one tile in full: as values, or as their reciprocals."""
    cdef Py_ssize_t b, i, lane
    cdef float square, least = NEARLY_ZERO, empty = 1 / least if reciprocal else 0
    cdef const float* powers = POWERS[reciprocal]
    for b in range(count):
        for lane in range(TILE):
            tile[lane] = empty
        for i in range(starts[bins[b]], starts[bins[b] + 1]):
            lane = lanes[i] & (TILE - 1)
            if code_t is int8_t:
                tile[lane] = powers[<uint8_t>codes[i]] * scales[lane]
            else:
                square = codes[i] * codes[i]
                tile[lane] = min(scales[lane] * (1 / square if reciprocal else square), 1 / least)
        tile += TILE


cdef inline Py_ssize_t list_used(
    const float* queries, Py_ssize_t count, Py_ssize_t bins, int32_t* used
) noexcept nogil:
    """List the bins that any of the queries fills."""
    cdef Py_ssize_t q, b, found = 0
    for b in range(bins):
        used[b] = 0
    for q in range(count):
        for b in range(bins):
            used[b] |= queries[q * bins + b] > 0
    for b in range(bins):
        q, used[found] = used[b], b
        found += q
    return found


cdef inline Py_ssize_t list_filled(
    const float* query, const int32_t* bins, Py_ssize_t count, float factor, bint reciprocal,
    int32_t* rows, float* values,
) noexcept nogil:
    """List those of some bins that a query fills, padded with empty ones to a multiple of four."""
    cdef Py_ssize_t b, found = 0
    cdef float least = NEARLY_ZERO
    for b in range(count):
        rows[found], values[found] = b * TILE, query[bins[b]]
        found += query[bins[b]] > 0
    while found % 4:
        rows[found], values[found] = 0, 0
        found += 1
    for b in range(found):
        values[b] = 1 / (values[b] * factor + least) if reciprocal else values[b] * factor
    return found


def add_up(
    bint harmonic,
    const float[:, ::1] queries,
    const uint32_t[::1] tile_starts,
    const uint8_t[::1] lanes,
    const code_t[::1] codes,
    const float[::1] scales,
    float unit,
    bint lower_half,
    float[:, ::1] out,
):
    """`scales` is padded to whole tiles, divided by `unit` and, if `harmonic`, inverted."""
    cdef Py_ssize_t bins = queries.shape[1], most_chunks = (bins + CHUNK - 1) // CHUNK
    cdef Py_ssize_t group, first, count, t, chunk, chunks, width, q, lane, start, place, needed
    cdef Py_ssize_t most = min(QUERIES, queries.shape[0])
    cdef int32_t[::1] used = np.empty(bins + 1, np.int32)
    cdef int32_t[::1] rows = np.empty(most * most_chunks * CHUNK + 4, np.int32)
    cdef float[::1] values = np.empty(rows.shape[0], np.float32)
    cdef Py_ssize_t[::1] starts = np.zeros(most * most_chunks + 1, np.intp)
    cdef float[::1] room = np.empty((CHUNK + most + 1) * TILE, np.float32)
    cdef float* tile = &room[0] + (64 - <size_t>&room[0] % 64) // 4  # on a cache line
    cdef float* totals = tile + CHUNK * TILE
    cdef float factor = 2 * unit if harmonic else unit
    with nogil:
        for group in range((queries.shape[0] + QUERIES - 1) // QUERIES):
            first = group * QUERIES
            count = min(QUERIES, queries.shape[0] - first)
            needed = list_used(&queries[first, 0], count, bins, &used[0])
            chunks = (needed + CHUNK - 1) // CHUNK
            for chunk in range(chunks):
                width = min(CHUNK, needed - chunk * CHUNK)
                for q in range(count):
                    start = starts[chunk * count + q]
                    starts[chunk * count + q + 1] = start + list_filled(
                        &queries[first + q, 0], &used[chunk * CHUNK], width, 1 / unit, harmonic,
                        &rows[start], &values[start],
                    )
            for t in range(scales.shape[0] // TILE):
                if lower_half and t * TILE >= first + count:
                    break
                for place in range(count * TILE):
                    totals[place] = 0
                for chunk in range(chunks):
                    expand(
                        &tile_starts[t * bins], &lanes[0], &codes[0], &scales[t * TILE],
                        &used[chunk * CHUNK], min(CHUNK, needed - chunk * CHUNK), harmonic, tile,
                    )
                    for q in range(max(0, t * TILE - first) if lower_half else 0, count):
                        start = starts[chunk * count + q]
                        width = starts[chunk * count + q + 1] - start
                        if harmonic:
                            add_harmonic_means(
                                tile, &rows[start], &values[start], width, totals + q * TILE
                            )
                        else:
                            add_minima(tile, &rows[start], &values[start], width, totals + q * TILE)
                for q in range(count):
                    for lane in range(min(TILE, out.shape[1] - t * TILE)):
                        out[first + q, t * TILE + lane] = totals[q * TILE + lane] * factor
