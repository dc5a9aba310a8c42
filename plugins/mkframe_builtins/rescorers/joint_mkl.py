"""Joint rescoring of all classes (Lampert and Blaschko, Sec. 3), and its graph (Sec. 5.2).

A sample is one candidate, with its image and each other class's best region there, which is empty
where the class has none.
"""

import functools
from collections.abc import Mapping, Sequence
from typing import Literal

import numpy as np
from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt

from mkframe.api import (
    Arrow,
    Block,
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
    boxes_of,
)
from mkframe.evaluation import Matches
from mkframe.learning import examples, may_be_negative, random_boxes, sigmoid
from mkframe.ops import as_float32
from mkframe.runtime import seeded_rng
from mkframe_builtins.rescorers.blend import FOLDS, Evidence, blended, fit_blends
from mkframe_builtins.rescorers.context_features import (
    ContextFeatures,
    context_features,
    odds_table,
)
from mkframe_builtins.rescorers.joint_machine import Candidates, bootstrap, out_of_fold_scores
from mkframe_builtins.rescorers.out_of_fold import OutOfFold, with_truth
from mkframe_builtins.rescorers.presence import learn_presence, presence

SMALLEST_ARROW = 0.04
FEWEST_SAMPLES = 3
"""A class with fewer hits, or fewer false positives, keeps the detector's order."""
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
    other_classes: float = Field(default=1.0, gt=0, le=1)
    """A factor on the other classes' kernels. Under 1, they must earn more to get any weight."""
    learn_from: Literal["detections", "objects"] = "detections"
    """Out-of-fold detections; or, as in the paper, the true objects and a random region for each
    class that an image lacks."""
    working_set: int = Field(default=1500, ge=30, le=20_000)
    """The most samples in one fit. A third at most are hits."""
    rounds: NonNegativeInt = 0
    """Rounds of mining, after a first fit to the best false positives, or to random ones."""
    per_image: PositiveInt = 20
    """The most candidates of a class that it learns from in one image."""
    score: bool = True
    """Blend with the detector's own score, and give probabilities. The paper discards it."""
    other_scores: bool = True
    """With `score`: also use each class's best score, and those of overlapping boxes."""
    scene: Pyramid | None = (1, 2)
    """With `score`: also judge which classes the image holds, from all of it on these levels."""
    geometry: bool = False
    """With `score`: also use the box's place, size and shape. A class then loses AP in images
    where its objects have other sizes than in training."""

    def check(self, channels: Mapping[str, Channel]) -> None:
        self.kernel.check(channels)
        if self.score and self.learn_from == "objects":
            raise ValueError("Objects have no detector's score to blend with: set `score: false`.")

    def fit(self, training: TrainingSet) -> State:
        classes = list(training.classes)
        if self.learn_from == "objects":
            images = list(
                training.map_images(functools.partial(self._known, classes, training.seed))
            )
        else:
            images = list(training.map_detections(self._observed))
        matches = OutOfFold.of(images).matches()
        every = Packed.join([image["contexts"] for image in images])
        contexts = [every[number :: len(classes) + 1] for number in range(len(classes) + 1)]
        scales = as_float32([self._scale(context[:_IMAGES_FOR_SCALE]) for context in contexts])
        state: State = {"classes": classes, "scales": scales}
        state["odds"] = {label: odds_table(own) for label, own in matches.items()}
        chances: Sequence[Floats | None] = [None] * len(images)
        if self.score and self.scene:
            scenes = [image["scene"] for image in images]
            state["presence"], chances = learn_presence(self.kernel, training, self._scene, scenes)
        known = [
            self._features(image["detections"], image["size"], own, state)
            for image, own in zip(images, chances, strict=True)
        ]
        items = [
            {
                "own": number,
                "regions": Packed.join([image["regions"][label] for image in images])[own.rows],
                "images": own.found.images,
                "hit": own.hit,
                "allowed": np.concatenate([image["allowed"][label] for image in images])[own.rows],
            }
            for number, (label, own) in enumerate(matches.items(), 1)
        ]
        del images
        common = {"contexts": contexts, "scales": scales, "seed": training.seed}
        machines = list(training.map(self._fit_class, items, common))
        if self.score:
            _add_blends(dict(zip(classes, machines, strict=True)), matches, known)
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
        scene = self._scene(view)
        chances = None if scene is None else presence(self.kernel, scene, state["presence"])[0]
        known = self._features(detections, view.size, chances, state)
        found = {}
        for number, (label, machine) in enumerate(zip(classes, state["machines"], strict=True)):
            scores = known[label].odds if self.score else detections[label].scores
            if machine and needed[number] and (machine["blend"] or not self.score):
                joint = np.full(len(scores), context[number] + machine["bias"])
                if own := machine["own"]:
                    values = self.kernel.matrix(regions[label], own["vectors"], scales[number + 1])
                    joint += values @ own["coefficients"]
                scores = blended(known[label], joint, machine["blend"]) if self.score else joint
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
                state["classes"], (own[1:] / np.maximum(own[1:].sum(), 1e-9)).tolist(), strict=True
            )
            if source != target and share >= SMALLEST_ARROW
        ]
        return {"Dependencies": Graph(state["classes"], arrows)}

    def _pool(self, view: View, boxes: Floats, blocks: Sequence[Block] = ()) -> Floats:
        pooled = view.pool(boxes, blocks or self.blocks, self.kernel.norm)
        return np.hstack(pooled) / np.float32(len(pooled))

    def _scene(self, view: View) -> Packed | None:
        if not (self.score and self.scene):
            return None
        blocks = [Block(name, level) for name in self.channels or () for level in self.scene]
        return Packed.of(self._pool(view, as_float32([(0, 0, *view.size)]), blocks))

    def _contexts(
        self, view: View, detections: Detections, regions: Mapping[str, Floats]
    ) -> Floats:
        """(K + 1, bins): the image, and each class's best region."""
        image = self._pool(view, as_float32([(0, 0, *view.size)]))[0]
        best = (
            regions[x][found.scores.argmax()] if len(found) else 0 * image
            for x, found in detections.items()
        )
        return np.stack([image, *best])

    def _features(
        self, detections: Detections, size: tuple[int, int], chances: Floats | None, state: State
    ) -> dict[str, ContextFeatures]:
        wanted = {name: self.score and getattr(self, name) for name in ("other_scores", "geometry")}
        return context_features(detections, state["odds"], size, chances, **wanted)

    def _observed(self, view: View, detections: Detections) -> State:
        detections = {label: found.best(self.per_image) for label, found in detections.items()}
        regions = {label: self._pool(view, found.boxes) for label, found in detections.items()}
        return with_truth(view, detections) | {
            "allowed": {
                x: may_be_negative(own.boxes, view.objects, x) for x, own in detections.items()
            },
            "scene": self._scene(view),
            "contexts": Packed.of(self._contexts(view, detections, regions)),
            "regions": {label: Packed.of(own) for label, own in regions.items()},
        }

    def _known(self, classes: Sequence[str], seed: int, view: View) -> State:
        """Sec. 3.1. Of several objects of a class, a random one is the others' context."""
        rng, regions = seeded_rng(seed, view.size, boxes_of(view.objects).tolist()), {}
        for label in classes:
            boxes = boxes_of(examples(view.objects, [label]))
            boxes = boxes if len(boxes) else random_boxes(1, view.size, rng)
            regions[label] = ScoredBoxes(boxes, rng.random(len(boxes)))
        return self._observed(view, regions)

    def _scale(self, histograms: Packed) -> float:
        """The mean distance between those that are not empty."""
        filled = histograms[histograms.codes.any(axis=1)]
        if len(filled) < 2:
            return 1.0
        return self.kernel.gram(filled, np.empty((len(filled),) * 2, np.float32))

    def _fit_class(self, common: State, item: State) -> State | None:
        own, hit, images = item["own"], item["hit"], item["images"]
        negatives = np.flatnonzero(~hit & item["allowed"])
        if min(hit.sum(), len(negatives)) < FEWEST_SAMPLES:
            return None
        candidates = Candidates(
            self.kernel, common["contexts"], common["scales"], own, item["regions"], images, hit,
            self.other_classes,
        )  # fmt: skip
        negatives = negatives if self.score else seeded_rng(own).permutation(negatives)
        samples, problem, machine = bootstrap(
            candidates, negatives, self.working_set, self.rounds, self.cost, common["seed"]
        )
        out_of_fold = None
        if self.score:
            out_of_fold = out_of_fold_scores(candidates, samples, problem, machine, images % FOLDS)
        support = machine.coefficients != 0
        samples, coefficients = samples[support], as_float32(machine.coefficients[support])
        weights = machine.weights * candidates.factors
        kept = {"weights": weights, "bias": machine.bias, "blend": None, "own": None}
        if machine.weights[own]:
            vectors = item["regions"][samples].tiled()
            kept["own"] = {
                "vectors": vectors,
                "coefficients": as_float32(machine.weights[own] * coefficients),
            }
        return {
            "kept": kept,
            "images": images[samples],
            "coefficients": coefficients,
            "out_of_fold": out_of_fold,
        }


def _add_blends(
    machines: Mapping[str, State | None],
    matches: Mapping[str, Matches],
    known: Sequence[Mapping[str, ContextFeatures]],
) -> None:
    """A machine that its class's blend does not use loses its support vectors."""
    fitted = {label: machine for label, machine in machines.items() if machine}
    evidence = []
    for label, machine in fitted.items():
        own, parts = matches[label], zip(*(image[label] for image in known), strict=True)
        rows = ContextFeatures(*(np.concatenate(part)[own.rows] for part in parts))
        evidence.append(
            Evidence.of(rows, machine["out_of_fold"], own.hit, own.found.images % FOLDS)
        )
    for machine, blend in zip(fitted.values(), fit_blends(evidence), strict=True):
        machine["kept"]["blend"] = blend
        if not blend:
            machine["kept"]["own"], machine["coefficients"] = None, 0 * machine["coefficients"]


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
    return {label: own["weights"] / own["weights"].sum() for label, own in pairs if own}
