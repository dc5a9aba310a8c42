"""What the engine relies on in each kind of component. A breach raises an `AssertionError`."""

import re
import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from mkframe.data.annotations import WHOLE, boxes_of
from mkframe.data.repairs import repaired
from mkframe.learning.packing import Packed
from mkframe.ops.arrays import Floats, Pixels, as_float32
from mkframe.ops.boxes import Detections, ScoredBoxes, box_iou
from mkframe.ops.maps import DenseMap, Words
from mkframe.ops.pooling import Block
from mkframe.ops.view import View
from mkframe.pipeline.cascade import NOTHING
from mkframe.pipeline.contracts.channels import Channel
from mkframe.pipeline.contracts.component import Component
from mkframe.pipeline.contracts.datasets import DataSet
from mkframe.pipeline.contracts.kernels import Kernel
from mkframe.pipeline.contracts.registry import Registry
from mkframe.pipeline.contracts.steps import Proposer, Step
from mkframe.runtime.statefile import State, digest
from mkframe.testing.scenes import CLASSES, SceneSet, candidates, learned, scenes, sent, stored
from mkframe.training.classifier import PerClassClassifier
from mkframe.training.working_set import Regions


def check(kind: type[Component], /, **options: Any) -> None:
    """Check a component's class, with options as a recipe would give them.

    A step needs `channels`, unless it has a default; they may be names, maps or `Channel` objects.
    A data set needs the `path` of a small sample.
    """
    name = getattr(kind, "name", "")
    _expect(bool(re.fullmatch(r"[a-z0-9][a-z0-9-]*", name)), "a name such as my-edges")
    _expect(bool(kind.__doc__), "a docstring, whose first line `list-plugins` shows")
    registry = Registry()
    channels = [Channel.model_validate(x, context=registry) for x in options.get("channels", ())]
    if channels:
        options = options | {"channels": [channel.name for channel in channels]}
    component = sent(kind.model_validate(options, context=registry))
    written = component.model_dump(mode="json")
    del written["use"]
    again = kind.model_validate(written, context=registry)
    _expect(again == component, "options that are the same when read back from a saved model")

    if isinstance(component, Channel):
        _check_channel(component)
    elif isinstance(component, Kernel):
        _check_kernel(component)
    elif isinstance(component, DataSet):
        _check_dataset(component)
    else:
        assert isinstance(component, Step)
        if component.channels is None:
            raise TypeError(f"Give {name} some channels to work with: check(..., channels=[...]).")
        channels = channels or [
            Channel.model_validate(x, context=registry) for x in component.channels
        ]
        component.check({channel.name: channel for channel in channels})
        step = component.model_copy(update={"pyramid": component.pyramid or (1, 2)})
        _check_step(step, SceneSet({x.name: (x, learned(x)) for x in channels}))


def _expect(holds: Any, what: str) -> None:
    if not holds:
        raise AssertionError(f"mkframe expects {what}.")


def _repeatable(compute: Callable[[], Any], what: str) -> Any:
    first, second = compute(), compute()
    _expect(digest(first) == digest(second), f"the same {what} from the same input")
    return stored(first)


def _odd_images() -> Iterator[Pixels]:
    """Tiny, thin, blank, and not in one piece of memory."""
    image = scenes()[3].image
    yield from (image[:16, :16], image[:1, :1], image[:3], image[:, ::-1], np.zeros_like(image))


def _check_channel(channel: Channel) -> None:
    state = _repeatable(lambda: learned(channel), "state")
    depths = set()
    for image in (scenes()[3].image, *_odd_images()):
        features = _repeatable(lambda image=image: channel.extract(image, state), "map")  # type: ignore[misc]
        _expect(isinstance(features, Words | DenseMap), "`Words` or a `DenseMap`")
        height, width = image.shape[:2]
        if isinstance(features, DenseMap):
            _expect(channel.signed or features.values.min() >= 0, "`signed` of negative values")
            edges = np.multiply(features.values.shape[:2], features.stride) - (height, width)
            _expect(np.abs(edges).max() <= features.stride, "a map whose cells tile the image")
        else:
            reach = np.add((width, height), getattr(features.at, "stride", 0))
            _expect((features.points <= reach).all(), "points inside the image, as x, y")
        view = View("", (width, height), {channel.name: features}.__getitem__)
        (pooled,) = view.pool(as_float32([(0, 0, width, height)]), [Block(channel.name, 1)])
        depths.add(pooled.shape[1])
    _expect(len(depths) == 1, "the same number of bins for every image")


def _check_kernel(kernel: Kernel) -> None:
    rng = np.random.default_rng(0)
    values: Floats = rng.random((70, 37)) * (rng.random((70, 37)) < 0.4)
    values -= values.mean() * kernel.accepts_negative
    values[0] = 0  # an empty region
    rows = Packed.of(as_float32(values / np.abs(values).sum(axis=1).mean()), rounded=False)
    values, gram = rows.values(), np.empty((70, 70), np.float32)
    scale = kernel.gram(rows, gram)
    sums = as_float32(kernel.g(values[:, None], values[None]).sum(axis=2))
    _expect(np.isfinite(sums).all(), "a finite g, also for two empty bins")
    plain = kernel.f(sums.copy(), scale)
    _expect(not kernel.additive or np.array_equal(plain, sums), "`additive = False` with an f")
    for fast in (gram, kernel.matrix(values, rows.tiled(), scale)):
        _expect(np.allclose(fast, plain, atol=1e-4), "a symmetric g, whose sum `add_up` gives")
    lowest, *_, highest = np.linalg.eigvalsh(plain.astype(np.float64))
    _expect(lowest > -1e-4 * highest, "a positive semi-definite kernel")


def _check_dataset(dataset: DataSet) -> None:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "notes.txt").write_text("Not annotations.")
        for path in (Path(folder), Path(folder, "notes.txt")):
            elsewhere = dataset.model_copy(update={"path": path})
            _expect(not elsewhere.splits(), "no splits at a path that is not in the format")
    _expect(dataset.path is None or dataset.splits(), "splits at the path of the sample")
    for name in (*dataset.splits(), WHOLE):
        first, second = (dataset.model_copy(update={"split": name}).read() for _ in range(2))
        _expect(first == second, "the same records each time")
        _expect(first.name == name, "the split that was asked for")
        ids = [record.id for record in first.records]
        _expect(len(set(ids)) == len(ids) > 0, "records, each with an id of its own")
        if any(record.path for record in first.records):
            _expect(repaired(first, need_images=True).records, "images that can be read")


def _check_step(step: Step, training: SceneSet) -> None:
    views = [training.view(image) for image in (scenes()[3].image, *_odd_images())]
    if isinstance(step, PerClassClassifier):
        state = _check_classifier(step, training, views)
    else:
        state = _repeatable(lambda: step.train(training), "state")
        for view in views:
            for run in _calls(step, view, state):
                _check_boxes(_repeatable(run, "boxes"), view)
    stored([step.tables(state), step.graphs(state)])


def _calls(step: Step, view: View, state: State) -> list[Callable[[], Detections]]:
    if isinstance(step, Proposer):

        def propose() -> Detections:
            found = step.propose(view, CLASSES[1:], 7, state)
            _expect(CLASSES[1] in found, "boxes for each class that is asked for")
            return found

        return [propose]
    inputs = (candidates(view), dict.fromkeys(CLASSES, NOTHING))
    return [lambda given=given: step.apply(view, given, state) for given in inputs]  # type: ignore[misc]


def _check_boxes(detections: Detections, view: View) -> None:
    for found in detections.values():
        _expect(isinstance(found, ScoredBoxes), "`ScoredBoxes` for each class")
        _expect(np.isfinite(found.scores).all(), "finite scores")
        near, far = found.boxes[:, :2], found.boxes[:, 2:]
        inside = (near >= -0.01) & (near <= far) & (far <= np.add(view.size, 0.01))
        _expect(inside.all(), "boxes as x1, y1, x2, y2, inside the image")


def _check_classifier(
    classifier: PerClassClassifier, training: SceneSet, views: Sequence[View]
) -> State:
    boxes = [candidates(view)[CLASSES[0]].boxes for view in training.views]
    pairs = list(zip(training.views, boxes, strict=True))
    pooled = [view.pool(own, classifier.blocks, classifier.pooling_norm()) for view, own in pairs]
    best = [
        box_iou(own, boxes_of(view.objects, CLASSES[0])).max(1, initial=0) for view, own in pairs
    ]
    positive = np.concatenate(best) > 0.5
    blocks = [Packed.of(np.concatenate(x)) for x in zip(*pooled, strict=True)]
    regions = Regions(blocks, positive, boxes=np.concatenate(boxes))

    def fitted() -> list[Floats]:
        fit = classifier.fit(regions, None)
        return [fit.support, classifier.score(*pairs[1], stored(fit.state))]

    support, _ = _repeatable(fitted, "fit")
    state = stored(classifier.fit(regions, None).state)
    _expect(support.shape == positive.shape and support.min() >= 0, "each region's support, from 0")
    state = stored(classifier.fit(regions, state).state)
    scores = np.concatenate([classifier.score(view, own, state) for view, own in pairs])
    _expect(scores.shape == positive.shape, "one score for each box")
    _expect(scores[positive].mean() > scores[~positive].mean(), "higher scores for the positives")
    for view in views:
        found = as_float32([(0, 0, *view.size), (0, 0, 0, 0)])
        _expect(np.isfinite(classifier.score(view, found, state)).all(), "finite scores")
    return state
