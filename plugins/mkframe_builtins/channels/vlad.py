"""VLAD (Jégou et al., 2010) of dense SIFT: how the descriptors differ from their nearest words.

Each residual is scaled to length 1, and those of one word are summed in each cell. The sums'
positive and negative parts get separate bins, so that histogram kernels can compare them.
"""

from typing import ClassVar

import numpy as np
from pydantic import Field, PositiveInt

from mkframe.api import DenseMap, Grid, Pixels, State
from mkframe.ops import Vocabulary
from mkframe_builtins.channels.cells import in_8_bits
from mkframe_builtins.channels.phow import PhowGray


class Vlad(PhowGray):
    """Sums of the residuals between dense SIFT descriptors and a few words."""

    name = "vlad"
    exact_options: ClassVar = {}

    words: int = Field(default=32, ge=2, le=256)
    """The size of the vocabulary. The map has twice this many bins for each dimension."""
    dimensions: PositiveInt | None = 16
    """The principal components in which residuals are taken."""
    cell: PositiveInt = 15
    """The side of the map's cells, in pixels."""

    def extract(self, image: Pixels, state: State) -> DenseMap:
        from scipy import sparse

        vocabulary: Vocabulary = state["vocabulary"]
        grid, points = Grid.over(image.shape, self.cell), Grid.over(image.shape, self.step).points
        first_bins = grid.cells_of(points) * len(vocabulary)
        sums = np.zeros((len(grid) * len(vocabulary), vocabulary.centres.shape[1]), np.float32)
        in_components = Vocabulary(vocabulary.centres)
        for part in self.describe(image):
            projected = vocabulary.projected(part.values)
            words = in_components.nearest(projected)
            residuals = projected - vocabulary.centres[words]
            weights = 1 / (np.sqrt(np.einsum("nd,nd->n", residuals, residuals)) + 1e-3)
            members = (weights, first_bins + words, np.arange(len(words) + 1))
            sums += sparse.csc_array(members, (len(sums), len(words))) @ residuals
        # No sum exceeds the number of descriptors in a cell, and hardly any a third of it.
        sums *= 3 / (len(self.sizes) * max(self.cell / self.step, 1) ** 2)
        cells = sums.reshape(grid.rows, grid.columns, -1)
        return in_8_bits(np.concatenate([cells, -cells], axis=2).clip(0), self.cell)
