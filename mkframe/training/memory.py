"""Fits training into the memory budget. Most of it goes to a fit's Gram matrices."""

import math
from dataclasses import dataclass

from mkframe.errors import MkframeError
from mkframe.pipeline.contracts.training import Training
from mkframe.runtime.pruning import GB

PROCESS_BYTES = 0.35 * GB
"""Python, the libraries and one image's maps."""
REGION_BYTES = 130_000
"""The copies of one region's histograms during a fit, with the paper's channels."""
SMALLEST_WORKING_SET = 30


@dataclass(frozen=True)
class Budget:
    working_set: int
    """It follows from the recipe alone, so the number of workers cannot change a result."""
    fits_at_once: int
    expected_bytes: float

    @property
    def room(self) -> int:
        """The most positives, and the most new negatives in a round."""
        return self.working_set // 3

    @property
    def carried_over(self) -> int:
        """The most regions that stay from one round to the next."""
        return self.working_set - self.room


def most_workers(training: Training) -> int:
    """As many as leave half of the budget to the fits."""
    return max(1, int(training.memory * GB / 2 / PROCESS_BYTES) - 1)


def plan(training: Training, blocks: int, workers: int) -> Budget:
    memory = training.memory * GB
    per_pair = 4 * (blocks + 1)  # a Gram matrix for each block, and their weighted sum
    spare = min(memory / 2, memory - 2 * PROCESS_BYTES)
    largest = (math.sqrt(REGION_BYTES**2 + 4 * per_pair * max(spare, 0)) - REGION_BYTES) / (
        2 * per_pair
    )
    if largest < SMALLEST_WORKING_SET:
        raise MkframeError(
            f"Training cannot fit in {training.memory} GB. Set training.memory=1 or more."
        )
    size = min(training.working_set, int(largest))
    fit = per_pair * size**2 + REGION_BYTES * size
    processes = (min(workers, most_workers(training)) + 1) * PROCESS_BYTES
    at_once = max(1, min(workers, int((memory - processes) / fit)))
    return Budget(size, at_once, processes + at_once * fit)
