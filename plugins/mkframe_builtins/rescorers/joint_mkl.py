"""Joint rescoring of all classes (Lampert and Blaschko, Sec. 3), and its graph (Sec. 5.2).

A sample is one candidate, with its image and each other class's best region there, which is empty
where the class has none.
"""

from collections.abc import Mapping, Sequence

import numpy as np
from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt

from mkframe.api import (
    Arrow,
    Channel,
    Detections,
    Floats,
    Graph,
    Kernel,
    Packed,
    Pyramid,
    Rescorer,
    ScoredBoxes,
    State,
    Tables,
    TrainingSet,
    View,
    floats,
    random_for,
)
from mkframe_builtins.rescorers.blend import clues, fit_blend, odds_table
from mkframe_builtins.rescorers.held_out import HeldOut, noted
from mkframe_builtins.rescorers.joint_machine import Candidates, bootstrap, held_out_scores
from mkframe_builtins.rescorers.logistic import sigmoid

SMALLEST_ARROW = 0.04
FEWEST_SAMPLES = 3
"""A class with fewer hits, or fewer false candidates, keeps the detector's order."""
FOLDS = 4
_IMAGES_FOR_SCALE = 1000


class JointMkl(Rescorer):
    """Rescores each candidate from its own look, its image and the other classes' best regions."""

    name = "joint-mkl"
    learns_from_detections = True

    pyramid: Pyramid = (1,)
    """The levels that are joined, with its channels, into a region's one histogram."""
    kernel: Kernel = Field(default={"use": "rbf-chi2", "width": 2})  # type: ignore[assignment]
    """The base kernel. The default is exp(−χ²/2m), with m the mean distance."""
    cost: PositiveFloat = 3.0
    """The SVM's C."""
    working_set: int = Field(default=1500, ge=30, le=20_000)
    """The most samples in one fit. A third at most are hits."""
    rounds: NonNegativeInt = 0
    """Rounds of mining, after a first fit to the best false candidates, or to random ones."""
    per_image: PositiveInt = 20
    """The most candidates of a class that it learns from in one image."""
    score: bool = True
    """Blend with the detector's own score, and give probabilities. The paper discards it."""
    other_scores: bool = True
    """With `score`: also use each class's best score, and those of overlapping boxes."""
    geometry: bool = True
    """With `score`: also use the box's place, size and shape."""

    def check(self, channels: Mapping[str, Channel]) -> None:
        self.kernel.check(channels)

    def fit(self, training: TrainingSet) -> State:
        classes = list(training.classes)
        images = list(training.map_detections(self._noted))
        matches = HeldOut.of(images).matches()
        every = Packed.join([image["contexts"] for image in images])
        contexts = [every[number :: len(classes) + 1] for number in range(len(classes) + 1)]
        scales = floats([self._scale(context[:_IMAGES_FOR_SCALE]) for context in contexts])
        state: State = {"classes": classes, "scales": scales}
        state["odds"] = {label: odds_table(own) for label, own in matches.items()}
        known = [self._clues(image["detections"], image["size"], state) for image in images]
        items = [
            {
                "own": number,
                "regions": Packed.join([image["regions"][label] for image in images])[own.rows],
                "clues": np.concatenate([image[label] for image in known])[own.rows],
                "images": own.found.images,
                "hit": own.hit,
            }
            for number, (label, own) in enumerate(matches.items(), 1)
        ]
        del images, known
        common = {"contexts": contexts, "scales": scales}
        machines = list(training.map(self._fit_class, items, common))
        state["context"] = [_shared_term(x, number, machines) for number, x in enumerate(contexts)]
        state["machines"] = [machine and machine["kept"] for machine in machines]
        return state

    def rescore(self, view: View, detections: Detections, state: State) -> Detections:
        classes, scales = state["classes"], state["scales"]
        regions = {x: self._pool(view, detections[x].boxes) for x in classes}
        needed = [len(regions[label]) > 0 for label in classes]
        context = np.zeros(len(classes))
        queries = self._contexts(view, {x: detections[x] for x in classes}, regions)
        for query, term, scale in zip(queries, state["context"], scales, strict=True):
            if term and term["coefficients"][:, needed].any():
                context += (
                    self.kernel.matrix(query[None], term["vectors"], scale) @ term["coefficients"]
                )[0]
        known = self._clues(detections, view.size, state)
        found = {}
        for number, (label, machine) in enumerate(zip(classes, state["machines"], strict=True)):
            scores = known[label][:, 0] if self.score else detections[label].scores
            if machine and machine["used"] and needed[number]:
                joint = np.full(len(scores), context[number] + machine["bias"])
                if own := machine["own"]:
                    values = self.kernel.matrix(regions[label], own["vectors"], scales[number + 1])
                    joint += values @ own["coefficients"]
                scores = joint
                if blend := machine["blend"]:
                    scores = np.insert(known[label], 1, joint, 1) @ blend["weights"] + blend["bias"]
            found[label] = ScoredBoxes(
                detections[label].boxes, sigmoid(scores) if self.score else scores
            )
        return found

    def tables(self, state: State) -> Tables:
        shares = _weights(state)
        return {
            "Weight of the whole image": {label: own[0] for label, own in shares.items()},
            "Weight of the candidate": {
                label: own[1 + state["classes"].index(label)] for label, own in shares.items()
            },
        }

    def graphs(self, state: State) -> dict[str, Graph]:
        """Fig. 3: an arrow's weight is its share of the target's, without the image's."""
        arrows = [
            Arrow(source, target, share)
            for target, own in _weights(state).items()
            for source, share in zip(
                state["classes"], (own[1:] / max(own[1:].sum(), 1e-9)).tolist(), strict=True
            )
            if source != target and share >= SMALLEST_ARROW
        ]
        return {"Dependencies": Graph(state["classes"], arrows)}

    def _pool(self, view: View, boxes: Floats) -> Floats:
        blocks = view.pool(boxes, self.blocks, self.kernel.norm)
        return np.hstack(blocks) / np.float32(len(blocks))

    def _contexts(
        self, view: View, detections: Detections, regions: Mapping[str, Floats]
    ) -> Floats:
        """(K + 1, bins): the image, and each class's best region."""
        image = self._pool(view, floats([(0, 0, *view.size)]))[0]
        best = (
            regions[x][found.scores.argmax()] if len(found) else 0 * image
            for x, found in detections.items()
        )
        return np.stack([image, *best])

    def _clues(
        self, detections: Detections, size: tuple[int, int], state: State
    ) -> dict[str, Floats]:
        wanted = {name: self.score and getattr(self, name) for name in ("other_scores", "geometry")}
        return clues(detections, state["odds"], size, **wanted)

    def _noted(self, view: View, detections: Detections) -> State:
        detections = {label: found.best(self.per_image) for label, found in detections.items()}
        regions = {label: self._pool(view, found.boxes) for label, found in detections.items()}
        return noted(view, detections) | {
            "contexts": Packed.of(self._contexts(view, detections, regions)),
            "regions": {label: Packed.of(own) for label, own in regions.items()},
        }

    def _scale(self, histograms: Packed) -> float:
        """The mean distance between those that are not empty."""
        filled = histograms[histograms.codes.any(axis=1)]
        if len(filled) < 2:
            return 1.0
        return self.kernel.gram(filled, np.empty((len(filled),) * 2, np.float32))

    def _fit_class(self, common: State, item: State) -> State | None:
        own, hit, images = item["own"], item["hit"], item["images"]
        if min(hit.sum(), (~hit).sum()) < FEWEST_SAMPLES:
            return None
        candidates = Candidates(
            self.kernel, common["contexts"], common["scales"], own, item["regions"], images, hit
        )
        negatives = np.flatnonzero(~hit)
        negatives = negatives if self.score else random_for(own).permutation(negatives)
        samples, problem, machine = bootstrap(
            candidates, negatives, self.working_set, self.rounds, self.cost
        )
        blend = None
        if self.score:
            folds = images % FOLDS
            joint = held_out_scores(candidates, samples, problem, machine, folds)
            blend = fit_blend(np.insert(item["clues"], 1, joint, 1), hit, folds)
        used = bool(blend) or not self.score
        support = machine.coefficients != 0
        samples, coefficients = samples[support], floats(machine.coefficients[support])
        kept = {
            "weights": machine.weights,
            "bias": machine.bias,
            "blend": blend,
            "used": used,
            "own": None,
        }
        if used and machine.weights[own]:
            vectors = item["regions"][samples].tiled()
            kept["own"] = {
                "vectors": vectors,
                "coefficients": floats(machine.weights[own] * coefficients),
            }
        return {"kept": kept, "images": images[samples], "coefficients": coefficients * used}


def _shared_term(histograms: Packed, number: int, machines: Sequence[State | None]) -> State | None:
    """A kernel's support images for all the classes that weigh it, but for the one whose it is."""
    coefficients = np.zeros((len(histograms), len(machines)), np.float32)
    for column, machine in enumerate(machines):
        if machine and column + 1 != number:
            shares = machine["kept"]["weights"][number] * machine["coefficients"]
            np.add.at(coefficients[:, column], machine["images"], shares)
    support = coefficients.any(axis=1)
    if not support.any():
        return None
    return {"vectors": histograms[support].tiled(), "coefficients": coefficients[support]}


def _weights(state: State) -> dict[str, Floats]:
    pairs = zip(state["classes"], state["machines"], strict=True)
    return {label: machine["weights"] for label, machine in pairs if machine}
