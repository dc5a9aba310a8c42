"""Convolutions of (n, rows, columns, depth) maps, and their gradients.

A convolution is the product of a matrix of windows, one row for each cell, with the filters. That
matrix is never built: its entry (i, k) is read from the padded maps, at the offset of window i plus
the offset of value k within a window. Swapping the two offsets transposes it, for the gradient.
"""

import functools

import numpy as np

from mkframe.ops.arrays import Floats, Ints, aligned_zeros, as_float32
from mkframe.runtime.compiled import load_loops

_loops = load_loops(__name__)

type Size = tuple[int, ...]
"""A filter's rows and columns."""

DEPTH_STEP = 32
"""The depth of a convolution's output is a multiple of this."""
_ROWS_STEP = 8


def convolve(maps: Floats, filters: Floats, dilation: int = 1) -> Floats:
    """With (rows, columns, depth, new depth) filters of odd sizes. Zeros surround the maps."""
    if filters.shape[2] != maps.shape[3] or not filters.shape[0] * filters.shape[1] % 2:
        raise ValueError(f"filters of shape {filters.shape} met maps of shape {maps.shape}")
    values, windows, taps = _windows(maps, filters.shape[:2], dilation)
    return _product(values, windows, taps, filters).reshape(*maps.shape[:3], -1)


def filter_gradient(maps: Floats, gradient: Floats, size: Size, dilation: int = 1) -> Floats:
    values, windows, taps = _windows(maps, size, dilation)
    return _product(values, taps, windows, gradient).reshape(*size, maps.shape[3], -1)


def map_gradient(filters: Floats, gradient: Floats, dilation: int = 1) -> Floats:
    return convolve(gradient, filters[::-1, ::-1].swapaxes(2, 3), dilation)


def _windows(maps: Floats, size: Size, dilation: int) -> tuple[Floats, Ints, Ints]:
    """The padded maps as one row, each window's offset in it, and each value's within a window."""
    count, rows, columns, depth = maps.shape
    top, left, padded = size[0] // 2 * dilation, size[1] // 2 * dilation, maps
    if top or left:
        padded = np.zeros((count, rows + 2 * top, columns + 2 * left, depth), np.float32)
        padded[:, top : top + rows, left : left + columns] = maps
    return as_float32(padded).reshape(-1), *_offsets(padded.shape, size, dilation)


@functools.lru_cache(64)
def _offsets(shape: tuple[int, ...], size: Size, dilation: int) -> tuple[Ints, Ints]:
    count, rows, columns, depth = shape
    down, across = ((side - 1) * dilation for side in size)
    cells = depth * np.arange(count * rows * columns).reshape(count, rows, columns)
    taps = cells[0, : down + 1 : dilation, : across + 1 : dilation, None] + np.arange(depth)
    return cells[:, : rows - down, : columns - across].reshape(-1), taps.reshape(-1)


def _product(values: Floats, rows: Ints, columns: Ints, matrix: Floats) -> Floats:
    count, width = len(rows), matrix.shape[-1]
    if width % DEPTH_STEP:
        raise ValueError(f"a convolution gives a multiple of {DEPTH_STEP} values, not {width}")
    rows = np.concatenate([rows, np.zeros(-count % _ROWS_STEP, rows.dtype)])
    out = aligned_zeros((len(rows), width), np.float32)
    _loops.add_product(values, rows, columns, as_float32(matrix).reshape(len(columns), width), out)
    return out[:count]
