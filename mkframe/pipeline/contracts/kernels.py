"""The contract of a kernel: K(x, y) = f(Σ_b g(x_b, y_b)), as in Eq. 8."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import ClassVar

import numpy as np

from mkframe.learning.packing import TILE, Packed, Tiles
from mkframe.ops.arrays import Floats, as_float32
from mkframe.ops.pooling import Norm
from mkframe.pipeline.contracts.channels import Channel
from mkframe.pipeline.contracts.component import Component


class Kernel(Component):
    """Write `g`. A kernel that is not additive also has an `f`, and a fast one has `add_up`."""

    kind = "kernel"
    additive: ClassVar[bool] = True
    """Whether f is the identity, so that an SVM can be kept as ψ tables (Eq. 11)."""
    accepts_negative: ClassVar[bool] = False

    norm: Norm = "l1"
    """How histograms are normalised. The default makes K(h, h) constant (Sec. 3.3)."""

    @abstractmethod
    def g(self, x: Floats, y: Floats) -> Floats:
        """The term of one bin, for arrays that broadcast."""

    def add_up(self, queries: Floats, references: Tiles, out: Floats, lower_half: bool) -> None:
        """Write Σ_b g into `out`: (queries, references).

        With `lower_half`, only entries on and below the diagonal will be read.
        """
        for tile, start in enumerate(range(0, references.count, TILE)):
            columns = references.columns(tile, tile + 1)
            for row in range(start if lower_half else 0, len(queries)):
                out[row, start : start + TILE] = self.g(queries[row, :, None], columns).sum(axis=0)

    def scale(self, sums: Floats) -> float:
        """What `f` needs to know of the training regions, from the sums between them."""
        return 1.0

    def f(self, sums: Floats, scale: float) -> Floats:
        """The kernel's values. It may write them over `sums`."""
        return sums

    def decay(self, scale: float) -> float | None:
        """If f(s) is exp(−γs), that γ. An SVM can then be kept as a reduced set."""
        return None

    def check(self, channels: Mapping[str, Channel]) -> None:
        """Raise a `ValueError` if it cannot compare the histograms of these channels."""
        for name, channel in channels.items():
            if channel.signed and not self.accepts_negative:
                raise ValueError(
                    f"The kernel {self.name} cannot compare the negative values of {name}. "
                    "Choose another kernel, or give this step other channels."
                )

    def matrix(self, queries: Floats, references: Tiles, scale: float = 1.0) -> Floats:
        """K between (n, bins) histograms and m references: (n, m)."""
        if queries.shape[1] != references.bins:
            raise ValueError(f"cannot compare {queries.shape[1]} bins with {references.bins}")
        sums = np.empty((len(queries), references.count), np.float32)
        self.add_up(as_float32(queries), references, sums, lower_half=False)
        return self.f(sums, scale)

    def gram(self, regions: Packed, out: Floats, scale: float | None = None) -> float:
        """Write K between all pairs of regions into `out`. Return f's scale: by default theirs."""
        out[:] = 0  # so that arithmetic on the unwritten half meets no stray NaN
        self.add_up(regions.values(), regions.tiled(), out, lower_half=True)
        _mirror_lower_half(out)
        scale = self.scale(out) if scale is None else scale
        values = self.f(out, scale)
        if values is not out:
            out[:] = values
        return scale


def _mirror_lower_half(matrix: Floats) -> None:
    above = np.triu(np.ones((TILE, TILE), bool), 1)
    for start in range(0, len(matrix), TILE):
        end = start + TILE
        square = matrix[start:end, start:end]
        np.copyto(square, square.T.copy(), where=above[: len(square), : len(square)])
        matrix[:start, start:end] = matrix[start:end, :start].T
