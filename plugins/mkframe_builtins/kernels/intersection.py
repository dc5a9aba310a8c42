"""The histogram intersection kernel."""

import numpy as np

from mkframe.api import Floats, Kernel, Tiles
from mkframe_builtins.kernels.tiled import minima


class Intersection(Kernel):
    """Σ min(x, y)."""

    name = "intersection"

    def g(self, x: Floats, y: Floats) -> Floats:
        return np.minimum(x, y)

    def add_up(self, queries: Floats, references: Tiles, out: Floats, lower_half: bool) -> None:
        minima(queries, references, out, lower_half)
