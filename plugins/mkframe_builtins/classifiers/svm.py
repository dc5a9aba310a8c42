"""The classifiers of the second and third stages (Sec. 2 and 3.2).

Under an additive kernel an SVM is kept as ψ tables; under any other, as its support vectors or a
reduced set of them. Either way, a block without weight is neither saved nor pooled.
"""

from typing import ClassVar

import numpy as np
from pydantic import Field, PositiveFloat, PositiveInt

from mkframe.api import (
    Block,
    Classifier,
    Fit,
    Floats,
    Ints,
    Kernel,
    Regions,
    State,
    Tables,
    View,
    in_parts,
)
from mkframe.learning import Machine, PsiTable, SvmProblem, learn_kernel_weights
from mkframe.ops import as_float32, ranking
from mkframe.runtime import in_threads, seeded_rng
from mkframe_builtins.classifiers.prefilter import estimate, linearised
from mkframe_builtins.classifiers.reduced_set import expanded, reduced

PREFILTER_PASSES = 0.56
"""Times the geometric mean of the candidates and `keep`, so 250 on the way from 2,000 to 100. It
passes at least twice `keep`."""
_BOXES_AT_ONCE = 1024
_DROPPED = -1000.0


class Svm(Classifier):
    """An SVM on the mean of the blocks' kernels."""

    name = "svm"
    exact_options: ClassVar = Classifier.exact_options | {
        "knots": 32,
        "landmarks": None,
        "narrow": False,
    }

    kernel: Kernel = "chi2"  # type: ignore[assignment]
    cost: PositiveFloat = 10.0
    """The SVM's C."""
    knots: int | None = Field(default=6, ge=2, le=256, multiple_of=2)
    """The number of pieces in a ψ table. Without it, support vectors are kept and summed."""
    landmarks: PositiveInt | None = 128
    """Under an RBF kernel, the size of each block's reduced set. Without it, all support vectors
    are kept."""
    narrow: bool = True
    """On the way to `keep` boxes, drop the weakest: by a linear prefilter, and then after each
    block, the heaviest block first."""

    def solve(self, problem: SvmProblem, start: Floats | None) -> Machine:
        """`start` holds the kernels' weights in the last round, if any."""
        # Under its proper norm a kernel's diagonal is 1. Under another, this keeps C's meaning.
        sizes = np.diagonal(problem.grams, axis1=1, axis2=2).mean(axis=1, dtype=np.float64)
        return problem.solve(1 / (len(sizes) * np.maximum(sizes, 1e-12)))

    def worth_fitting(self, idle: Ints) -> Ints:
        """The blocks to fit, from the number of fits in a row in which each had no weight."""
        return np.arange(len(idle))

    def fit(self, regions: Regions, previous: State | None) -> Fit:
        count, weights = len(regions.positive), np.zeros(len(regions.blocks))
        idle = previous["idle"] if previous else np.zeros(len(weights), np.intp)
        used = self.worth_fitting(idle)
        stack = np.empty((len(used), count, count), np.float32)
        grams = dict(zip(used.tolist(), stack, strict=True))
        scales = self._fill(grams, regions)
        problem = SvmProblem(stack, regions.positive, self.cost)
        machine = self.solve(problem, previous["weights"][used] if previous else None)
        weights[used] = machine.weights
        support = np.flatnonzero(machine.coefficients)

        def term_of(block: int) -> State:
            vectors, scale = regions.blocks[block][support], scales[block]
            coefficients = as_float32(weights[block] * machine.coefficients[support])
            term: State = {"block": block, "share": weights[block] / weights.sum()}
            if self.kernel.additive and self.knots:
                table = PsiTable.fit(self.kernel.g, vectors.values(), coefficients, self.knots)
                return term | {"table": table}
            few = self.landmarks and reduced(
                self.kernel, scale, grams[block], support, vectors, coefficients, self.landmarks,
                seeded_rng(regions.seed, self.name, block),
            )  # fmt: skip
            kept = few or {"vectors": vectors.tiled(), "coefficients": coefficients}
            return term | kept | {"scale": scale}

        terms = in_threads(term_of, ranking(weights)[: np.count_nonzero(weights)].tolist())
        state = {"weights": weights, "bias": machine.bias, "terms": terms}
        state["idle"] = (idle + 1) * (weights == 0)
        if "table" in terms[0] and self.kernel.norm == "l1" and regions.boxes is not None:
            state["prefilter"] = linearised(regions, self.blocks, terms)
        return Fit(state, np.abs(machine.coefficients))

    def _fill(self, grams: dict[int, Floats], regions: Regions) -> dict[int, float]:
        """Compute each block's Gram matrix, and return the kernel's scale for it."""
        order = sorted(grams, key=lambda block: -regions.blocks[block].codes.size)
        scales = in_threads(lambda x: self.kernel.gram(regions.blocks[x], grams[x]), order)
        return dict(zip(order, scales, strict=True))

    def score(self, view: View, boxes: Floats, state: State) -> Floats:
        scores = np.full(len(boxes), state["bias"], np.float32)
        alive, weight_left, blocks = np.arange(len(boxes)), 1.0, self.blocks
        keep = self.keep or 0 if self.narrow else 0
        worth_it = keep and len(boxes) > 4 * keep and "prefilter" in state
        if worth_it and (rough := estimate(view, boxes, state["prefilter"])) is not None:
            count = max(round(PREFILTER_PASSES * (len(boxes) * keep) ** 0.5), 2 * keep)
            passed, dropped = np.split(ranking(rough), [count])
            scores[dropped] += 2 * _DROPPED + rough[dropped]
            alive = np.sort(passed)
        start = len(alive)
        for term in state["terms"]:
            scores[alive] += self._term(view, boxes[alive], blocks[term["block"]], term)
            weight_left -= term["share"]
            if keep and len(alive) > keep:
                count = round(keep * (start / keep) ** max(weight_left, 0))
                ranked = alive[ranking(scores[alive])]
                scores[ranked[count:]] += _DROPPED
                alive = np.sort(ranked[:count])
        return scores

    def _term(self, view: View, boxes: Floats, block: Block, term: State) -> Floats:
        norm = self.kernel.norm
        if "table" in term:
            return term["table"].score(view, boxes, block, norm)
        parts = []
        for part in in_parts(boxes, _BOXES_AT_ONCE):
            (histograms,) = view.pool(part, [block], norm)
            similarities = self.kernel.matrix(histograms, term["vectors"], term["scale"])
            if "linear" in term:
                linear = term["linear"].score(view, part, block, norm)
                parts.append(expanded(similarities, linear, term))
            else:
                parts.append(similarities @ term["coefficients"])
        return np.concatenate(parts)


class MklSvm(Svm):
    """An SVM that learns a sparse weight for each block's kernel, as in Varma and Ray."""

    name = "mkl-svm"
    exact_options: ClassVar = Svm.exact_options | {"patience": None, "least_weight": 0}

    penalty: PositiveFloat | None = 1.0
    """The L1 penalty on each kernel weight. Without it, or where a low `cost` lets it take all
    of them to 0, the weights sum to 1."""
    steps: PositiveInt = 40
    """The most steps in the search for the weights."""
    patience: PositiveInt | None = 2
    """A block that gets no weight in so many rounds in a row is left out of the later ones."""
    least_weight: float = Field(default=0.02, ge=0, lt=1)
    """A block with under this share of the heaviest one's weight is dropped, to save pooling it."""

    def worth_fitting(self, idle: Ints) -> Ints:
        return np.flatnonzero(idle < (self.patience or np.inf))

    def solve(self, problem: SvmProblem, start: Floats | None) -> Machine:
        machine = learn_kernel_weights(problem, self.penalty, self.steps, start)
        weights = machine.weights * (machine.weights >= self.least_weight * machine.weights.max())
        return machine if (weights == machine.weights).all() else problem.solve(weights)

    def tables(self, state: State) -> Tables:
        shares = state["weights"] / max(state["weights"].sum(), 1e-30)
        return {"Kernel weights": dict(zip(map(str, self.blocks), shares.tolist(), strict=True))}
