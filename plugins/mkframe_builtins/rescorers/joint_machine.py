"""One class's classifier in Lampert and Blaschko (Sec. 3.3 and 4.2): MKL over K + 1 kernels.

Kernel 0 compares whole images, and kernel j the best regions of class j. The class's own kernel
compares the candidates themselves. The others depend on the image alone, so they are computed
between images and spread to the candidates.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mkframe.api import Floats, Ints, Kernel, Mask, Packed
from mkframe.learning import Machine, SvmProblem, fit_with_mining, learn_kernel_weights

GRAM_BYTES = 1e9
_ROWS_AT_ONCE = 2048


@dataclass(frozen=True)
class Candidates:
    """One class's candidates, the detector's best first, in the context of their images."""

    kernel: Kernel
    contexts: Sequence[Packed]
    """For each of the K + 1 kernels, a histogram for each image."""
    scales: Floats
    own: int
    """The number of the class's own kernel."""
    regions: Packed
    images: Ints
    hit: Mask
    others: float
    """The factor on the other classes' kernels."""

    @property
    def factors(self) -> Floats:
        """For each kernel. Under 1, MKL gives it weight only for a clearer gain."""
        factors = np.full(len(self.contexts), self.others)
        factors[[0, self.own]] = 1
        return factors

    def rows(self, number: int, samples: Ints) -> tuple[Packed, Ints]:
        """The distinct histograms that a kernel compares, and each sample's place among them."""
        if number == self.own:
            return self.regions[samples], np.arange(len(samples))
        images, places = np.unique(self.images[samples], return_inverse=True)
        return self.contexts[number][images], places

    def grams(self, samples: Ints) -> Floats:
        grams = np.empty((len(self.contexts), len(samples), len(samples)), np.float32)
        for number, gram in enumerate(grams):
            histograms, places = self.rows(number, samples)
            between = np.empty((len(histograms),) * 2, np.float32)
            self.kernel.gram(histograms, between, self.scales[number])
            np.take(between[places], places, axis=1, out=gram)
            gram *= float(self.factors[number])
        return grams

    def scores(self, working_set: Ints, machines: Sequence[Machine]) -> Floats:
        """(candidates, machines), for machines that share their kernel weights."""
        coefficients = np.transpose([machine.coefficients for machine in machines])
        support = coefficients.any(axis=1)
        scores = np.tile([machine.bias for machine in machines], (len(self.hit), 1))
        weights = machines[0].weights * self.factors
        for number in np.flatnonzero(weights).tolist():
            references, places = self.rows(number, working_set[support])
            shares = np.zeros((len(references), len(machines)), np.float32)
            np.add.at(shares, places, weights[number] * coefficients[support])
            queries, places = self.rows(number, np.arange(len(self.hit)))
            tiles, scale = references.tiled(), self.scales[number]
            parts = [
                self.kernel.matrix(queries[start : start + _ROWS_AT_ONCE].values(), tiles, scale)
                @ shares
                for start in range(0, len(queries), _ROWS_AT_ONCE)
            ]
            scores += np.concatenate(parts)[places]
        return scores


class Solved(NamedTuple):
    working_set: Ints
    problem: SvmProblem
    machine: Machine


def bootstrap(
    candidates: Candidates, negatives: Ints, size: int, rounds: int, cost: float, seed: int
) -> Solved:
    """Fit to at most `size` candidates. The first round takes `negatives` in their order."""
    size = min(size, int((GRAM_BYTES / 4 / len(candidates.contexts)) ** 0.5))
    hits = np.flatnonzero(candidates.hit)
    positives = np.random.default_rng(seed % 2**32).permutation(hits)[: size // 3]
    room = size - len(positives)

    def mine(previous: Solved | None, number: int) -> Ints:
        if previous is None:
            return negatives[:room]
        # Support vectors stay, unless clearly harder negatives need their room.
        working_set, _, machine = previous
        scores = candidates.scores(working_set, [machine])[negatives, 0]
        support = np.isin(negatives, working_set[machine.coefficients != 0])
        priority = np.where(support, np.maximum(scores, -0.9), scores)
        return negatives[np.argsort(-priority, kind="stable")[:room]]

    def fit(mined: Sequence[Ints], previous: Solved | None) -> Solved:
        working_set = np.concatenate([positives, mined[-1]])
        problem = SvmProblem(candidates.grams(working_set), candidates.hit[working_set], cost)
        start = previous.machine.weights + 0.01 if previous else None
        tolerance = 1e-4 if len(mined) > rounds else 1e-3
        machine = learn_kernel_weights(problem, None, start=start, tolerance=tolerance)
        return Solved(working_set, problem, machine)

    return fit_with_mining(mine, fit, range(1 + rounds if len(negatives) > room else 1))


def out_of_fold_scores(
    candidates: Candidates, working_set: Ints, problem: SvmProblem, machine: Machine, folds: Ints
) -> Floats:
    """Each candidate's score from an SVM that has not learned from its fold of the images."""
    machines = [
        problem.without(folds[working_set] == x).solve(machine.weights)
        for x in range(folds.max() + 1)
    ]
    return candidates.scores(working_set, machines)[np.arange(len(folds)), folds]
