"""Generated scenes for the demo: objects that differ in shape, colour and texture, in clutter."""

import json
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from PIL import Image
from pydantic import Field

from mkframe.api import DataSet, Floats, Object, Pixels, Record, Split, boxes_of
from mkframe.ops import box_iou
from mkframe.runtime import Cache, atomic_write, seeded_rng

WIDTH, HEIGHT = 240, 180


def _polygon(corners: int, inner_radius: float = 1.0) -> Floats:
    angles = np.linspace(0, 2 * np.pi, corners, endpoint=False) - np.pi / 2
    radii = np.where(np.arange(corners) % 2, inner_radius, 1.0)
    return np.stack([np.cos(angles), np.sin(angles)], axis=1) * radii[:, None]


class Look(NamedTuple):
    outline: Floats
    colour: tuple[int, int, int]
    texture: str
    companion: str | None = None
    """A class that usually appears in the same scene."""


LOOKS = {
    "ball": Look(_polygon(32), (215, 60, 50), "stripes", companion="crate"),
    "crate": Look(np.array([[-1, -0.7], [1, -0.7], [1, 0.7], [-1, 0.7]]), (190, 140, 70), "checks"),
    "star": Look(_polygon(10, 0.5), (240, 210, 60), "plain", companion="tent"),
    "tent": Look(_polygon(3), (60, 160, 90), "dots"),
    "kite": Look(_polygon(4) * [0.65, 1], (70, 110, 220), "checks"),
}
TEXTURES = ("plain", "stripes", "checks", "dots")
COMPANY = 0.8


class Shapes(DataSet):
    """Generated scenes of five classes. A ball tends to come with a crate, a star with a tent."""

    name = "shapes"

    images: int = Field(default=100, ge=1, le=100_000)
    """The number of scenes. Each split's name gives other ones."""

    def splits(self) -> list[str]:
        return []

    def read(self) -> Split:
        split = self.split or "train"
        folder = Cache.default().entry(self.identity()).path.with_suffix("")
        listing = folder / "objects.json"
        paths = [folder / f"{number:05d}.png" for number in range(self.images)]
        if not all(path.exists() for path in (listing, *paths)):
            _write_scenes(split, paths, listing)
        records = tuple(
            Record(path.stem, path, tuple(Object(label, tuple(box)) for label, box in objects))
            for path, objects in zip(paths, json.loads(listing.read_bytes()), strict=True)
        )
        listing.touch()  # the cache's pruning goes by the time of last use
        return Split(split, folder, records)


def _write_scenes(split: str, paths: list[Path], listing: Path) -> None:
    labels = []
    for number, path in enumerate(paths):
        image, objects = draw_scene(seeded_rng(split, number))
        with atomic_write(path) as partial:
            Image.fromarray(image).save(partial, "PNG", compress_level=1)
        labels.append([(item.label, item.box) for item in objects])
    with atomic_write(listing) as partial:
        partial.write_text(json.dumps(labels))


def draw_scene(rng: np.random.Generator) -> tuple[Pixels, list[Object]]:
    coarse = rng.uniform(60, 200, (3, 4, 3)).astype(np.float32)
    image = cv2.resize(coarse, (WIDTH, HEIGHT), interpolation=cv2.INTER_CUBIC)
    colours = [look.colour for look in LOOKS.values()]
    for _ in range(12):  # clutter wears the objects' colours and textures, on other outlines
        scrap = Look(
            rng.uniform(-1, 1, (5, 2)), colours[rng.integers(5)], TEXTURES[rng.integers(4)]
        )
        _paint(image, scrap, _placed(scrap.outline, rng.uniform(10, 28), rng), rng)

    labels = [str(label) for label in rng.choice(list(LOOKS), rng.integers(1, 3))]
    companions = [LOOKS[label].companion for label in labels if rng.random() < COMPANY]
    objects: list[Object] = []
    for label in [*labels, *filter(None, companions)]:
        for _ in range(20):
            outline = _placed(LOOKS[label].outline, rng.uniform(22, 42), rng)
            box = np.concatenate([outline.min(axis=0), outline.max(axis=0) + 1]).astype(float)
            if not (box_iou(box[None], boxes_of(objects)) > 0.05).any():
                _paint(image, LOOKS[label], outline, rng)
                objects.append(Object(label, tuple(box.tolist())))
                break
    noisy = cv2.GaussianBlur(image, (3, 3), 0.6) + rng.normal(0, 4, image.shape)
    return np.clip(noisy, 0, 255).astype(np.uint8), objects


def _placed(outline: Floats, radius: float, rng: np.random.Generator) -> np.ndarray:
    turn = rng.uniform(-0.2, 0.2)
    rotation = np.array([[np.cos(turn), np.sin(turn)], [-np.sin(turn), np.cos(turn)]])
    points = outline * rng.uniform(0.9, 1.1, 2) @ rotation * radius
    shift = rng.uniform(-points.min(axis=0), np.array([WIDTH, HEIGHT]) - 1 - points.max(axis=0))
    return np.rint(points + shift).astype(np.int32)


def _paint(image: np.ndarray, look: Look, outline: np.ndarray, rng: np.random.Generator) -> None:
    mask = np.zeros(image.shape[:2], np.uint8)
    cv2.fillPoly(mask, [outline], 1)
    y, x = np.nonzero(mask)
    across, down = np.sin(np.stack([x, y]) * (2 * np.pi / rng.uniform(8, 12)))
    dark = {
        "plain": np.zeros(len(x)),
        "stripes": down > 0,
        "checks": across * down > 0,
        "dots": across + down > 1,
    }[look.texture]
    image[y, x] = (look.colour + rng.normal(0, 15, 3)) * (1 - 0.5 * dark[:, None])
