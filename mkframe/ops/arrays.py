"""Names for the array types in signatures. Docstrings give the shapes."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

type Array = NDArray[Any]
"""An array of any type."""
type Floats = NDArray[np.floating[Any]]
"""An array of float32 or float64."""
type Ints = NDArray[np.integer[Any]]
"""An array of integers."""
type Mask = NDArray[np.bool_]
"""An array of booleans."""
type Pixels = NDArray[np.uint8]
"""An RGB image: (height, width, 3)."""


def as_float32(values: Any) -> NDArray[np.float32]:
    """`values` as the compiled loops take them: float32, in C order."""
    return np.ascontiguousarray(values, dtype=np.float32)


def aligned_zeros(shape: tuple[int, ...], dtype: Any) -> Array:
    """Zeros that begin on a cache line, so that no vector is split between two."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    room = np.zeros(size + 64, np.uint8)
    start = -room.ctypes.data % 64
    return room[start : start + size].view(dtype).reshape(shape)
