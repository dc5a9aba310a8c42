"""A few small images in memory, and a training set of them that needs no workers and no cache."""

import functools
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import cloudpickle
import numpy as np

from mkframe.data.annotations import Object, boxes_of
from mkframe.learning.samples import jitter_boxes
from mkframe.ops.arrays import Pixels
from mkframe.ops.boxes import Detections, ScoredBoxes, box_iou
from mkframe.ops.maps import FeatureMap
from mkframe.ops.view import View
from mkframe.pipeline.contracts.channels import Channel
from mkframe.runtime import statefile
from mkframe.runtime.statefile import State

CLASSES = ("stripes", "=<b>dots/é")
WIDTH, HEIGHT = 131, 98


class Scene(NamedTuple):
    image: Pixels
    objects: tuple[Object, ...]


@functools.cache
def scenes() -> list[Scene]:
    """One in four has no object."""
    rng, drawn = np.random.default_rng(0), []
    y, x = np.indices((HEIGHT, WIDTH))
    patterns = (
        y // 4 % 2 * [[[200]], [[40]], [[40]]],
        (x // 5 + y // 5) % 2 * [[[0]], [[90]], [[220]]],
    )
    for number in range(16):
        image, objects = rng.integers(90, 150, (HEIGHT, WIDTH, 3), np.uint8), []
        for kind in (k for k in (0, 1) if number >> k & 1):
            left, top = rng.integers(20) + 66 * kind, rng.integers(50)
            right, bottom = left + rng.integers(30, 44), top + rng.integers(30, 44)
            image[top:bottom, left:right] = patterns[kind].transpose(1, 2, 0)[
                top:bottom, left:right
            ]
            objects.append(
                Object(CLASSES[kind], (float(left), float(top), float(right), float(bottom)))
            )
        image.flags.writeable = False
        drawn.append(Scene(image, tuple(objects)))
    return drawn


def stored[T](tree: T) -> T:
    """The tree as it comes back from a file: with read-only arrays, and lists for tuples."""
    with tempfile.TemporaryDirectory() as folder:
        statefile.save(Path(folder, "tree"), tree)
        return statefile.load(Path(folder, "tree"))


def sent[T](value: T) -> T:
    """The value as a worker gets it."""
    return cloudpickle.loads(cloudpickle.dumps(value))


def learned(channel: Channel) -> State:
    sampled, rng = scenes()[: channel.images_to_sample()], np.random.default_rng(0)
    samples = [stored(channel.sample(*scene, len(sampled), rng)) for scene in sampled]
    return stored(channel.learn(samples, rng))


def candidates(view: View) -> Detections:
    """What a fair detector might give: boxes on the objects, and lower ones elsewhere."""
    rng, found = np.random.default_rng(int(boxes_of(view.objects).sum())), {}
    corners = rng.random((12, 2)) * view.size * 0.7
    anywhere = np.hstack([corners, corners + np.multiply(view.size, 0.3)])
    for label in CLASSES:
        objects = [item for item in view.objects if item.label == label]
        boxes = np.vstack([jitter_boxes(objects, 3, 0.1, view.size, rng), anywhere])
        best = box_iou(boxes, boxes_of(objects)).max(axis=1, initial=0)
        found[label] = stored(
            ScoredBoxes(boxes, 2 * best - 1 + rng.normal(0, 0.3, len(boxes))).best()
        )
    return found


@dataclass(frozen=True)
class SceneSet:
    """It fulfils `TrainingSet`."""

    channels: Mapping[str, tuple[Channel, State]]
    classes: Sequence[str] = CLASSES
    seed: int = 0
    flip: bool = False
    previous: State | None = None
    effort: float = 1.0

    def view(self, image: Pixels, objects: tuple[Object, ...] = ()) -> View:
        def source(name: str) -> FeatureMap:
            channel, state = self.channels[name]
            return stored(channel.extract(image, state))

        return View("a test image", (image.shape[1], image.shape[0]), source, objects)

    @functools.cached_property
    def views(self) -> list[View]:
        return [self.view(*scene) for scene in scenes()]

    @property
    def objects(self) -> Sequence[Sequence[Object]]:
        return [scene.objects for scene in scenes()]

    @property
    def all_images(self) -> int:
        return len(self.views)

    @property
    def sizes(self) -> Sequence[tuple[int, int]]:
        return [view.size for view in self.views]

    def map_images[T](
        self,
        function: Callable[[View], T],
        *,
        flipped: bool = False,
        images: Sequence[int] | None = None,
    ) -> Iterator[T]:
        views = self.views if images is None else [self.views[number] for number in images]
        return map(stored, map(sent(function), views))

    def map_candidates[T](
        self, function: Callable[[View, Detections], T], *, flipped: bool = True
    ) -> Iterator[T]:
        return (stored(sent(function)(view, candidates(view))) for view in self.views)

    map_detections = map_candidates

    def map_with_images[T](
        self, function: Callable[[Sequence[View], Any], T], items: Sequence[Any]
    ) -> Iterator[T]:
        return (stored(sent(function)(self.views, stored(item))) for item in items)

    def augmented(self, copies: int) -> SceneSet:
        """The scenes get no copies."""
        return self

    def without_each_fold(self) -> Sequence[SceneSet]:
        """The scenes are not split into folds."""
        return []

    def map[T](
        self, function: Callable[..., T], items: Sequence[Any], common: State | None = None
    ) -> Iterator[T]:
        shared = [] if common is None else [stored(common)]
        return (stored(sent(function)(*shared, stored(item))) for item in items)
