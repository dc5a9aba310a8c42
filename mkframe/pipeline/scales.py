"""Finds the scale at which an image's objects have the size that a model has learned.

A larger image may show the same scene in more pixels, or a wider scene at the same resolution. So
the model looks at a sample of it at several scales, and the one with the most evidence wins.
"""

import logging
import math
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from mkframe.data.rasters import Raster
from mkframe.data.tiles import Size, Tile
from mkframe.errors import MkframeError, abridged
from mkframe.ops.boxes import Detections, areas
from mkframe.pipeline.cascade import Cascade
from mkframe.pipeline.tiled import Plan, detect_tile

log = logging.getLogger(__name__)

type Scale = str | float
"""`auto`, `fit`, `native`, or the factor that brings an image to the training resolution."""

LIKE_TRAINING = 1.3
"""Sizes and scales within this factor of each other count as the same."""
LARGEST_PHOTOGRAPH = 12_000
"""The long side past which an image is taken for a wide scene, until its objects say otherwise."""
FACTORS = (0.001, 100)
LADDER = (1.0, 0.5, 0.25, 0.125, 2.0, 4.0)
"""The factors that are tried, in this order."""
SAMPLED_VIEWS, SEARCHED_VIEWS = 12, 200
"""The most that is looked at for one scale, in images of the working size. The second holds for
the native scale if the whole image shows nothing, since its objects may be few and far apart."""
ONE, SOME, ENOUGH = 0.6, 2.0, 6.0
"""Amounts of evidence. A certain detection of a usual size gives 1."""
SIZE_TOLERANCE = 0.3
"""In octaves, beyond its class's usual sizes, at which a box's weight has fallen to 0.6."""
CLEAR, MIDDLE = 0.6, (0.15, 0.9)
"""With this quality, and a mean place in this part of the usual sizes, a scale needs no rival."""
FAVOUR, BETWEEN = 1.5, 0.8
"""Factors on the evidence: for the scale that holds in doubt, and those that are seldom right."""
SPLIT = 0.7
"""A scale with this share of the winner's evidence is named too."""
_MEANINGS: dict[Scale, str] = {
    "fit": "the scene of a training image, in more pixels",
    1.0: "the resolution of the training images",
}


def checked_scale(scale: Scale) -> Scale:
    if scale in ("auto", "fit"):
        return scale
    try:
        factor = 1.0 if scale == "native" else float(scale)
    except TypeError, ValueError:
        factor = math.nan
    if not FACTORS[0] <= factor <= FACTORS[1]:
        raise MkframeError(
            f"The scale is auto, fit, native or a factor from {FACTORS[0]} to {FACTORS[1]}, "
            f"not '{scale}'."
        )
    return factor


def scale_name(scale: Scale) -> str:
    """As `--scale` takes it."""
    return scale if isinstance(scale, str) else "native" if scale == 1 else f"{scale:g}"


def plan_at(cascade: Cascade, size: Size, scale: Scale) -> Plan:
    if scale == "fit":
        return Plan.fit(cascade, size)
    return Plan.at(cascade, size, float(scale) * cascade.learned.zoom)


def candidates(cascade: Cascade, size: Size, scale: Scale = "auto") -> list[Scale]:
    """The scales to choose from, with the one that holds in doubt first."""
    learned, side = cascade.learned, max(size)
    if scale != "auto":
        return [scale]
    same_scene = learned.side / side
    ladder = [x for x in LADDER if x > LIKE_TRAINING * same_scene or x == 1]
    if learned.tiled:  # a smaller image is a crop, or else a copy with fewer pixels
        if same_scene > max(LADDER) or (_is_usual(cascade, side) and same_scene < LIKE_TRAINING):
            return [1.0]
        return [1.0, *[float(f"{same_scene:.2g}")] * (same_scene > min(LADDER)), *ladder[1:]]
    if (
        same_scene * LIKE_TRAINING >= 1
        or side in learned.common_sides
        or (_is_usual(cascade, side) and not (learned.sizes and cascade.thresholds()))
    ):
        return ["fit"]
    if side > max(LARGEST_PHOTOGRAPH, 4 * learned.largest_side):
        return [1.0, *["fit"] * (side <= 2 * LARGEST_PHOTOGRAPH), *ladder[1:]]
    return ["fit", *ladder]


def _is_usual(cascade: Cascade, side: int) -> bool:
    """Whether some training images were about as long."""
    return side <= LIKE_TRAINING * cascade.learned.largest_side


class Evidence(NamedTuple):
    """Sums over the detections in a sample of tiles, and estimates for the whole image."""

    seen: float = 0.0
    """Of each probability's fourth power, weighted by how usual the box's size is for its class."""
    squares: float = 0.0
    """Of the squared probabilities alone."""
    places: float = 0.0
    """Of those squares, times the size's place in the usual range: 0 at its start, 1 at its end."""
    total: float = 0.0
    """`seen`, for the whole image."""
    error: float = 0.0
    """What one object more or less in the sample would change in that."""
    objects: float = 0.0

    @classmethod
    def of(cls, cascade: Cascade, found: Detections, tile: Tile) -> Evidence:
        sums, thresholds = cls(), cascade.thresholds()
        for label, own in found.items():
            own = own[tile.claims(own.boxes, 0)]
            chances = own.scores.astype(np.float64)
            if not thresholds:  # margins
                chances = (1 + np.tanh(chances)) / 2
            weights, places = np.ones(len(own)), np.full(len(own), 0.5)
            if label in cascade.learned.sizes:
                low, high = np.log2(cascade.learned.sizes[label])
                sizes = np.log2(np.maximum(areas(own.boxes), 1)) / 2
                beyond = sizes - sizes.clip(low, high)
                weights = np.exp(-0.5 * (beyond / SIZE_TOLERANCE) ** 2)
                places = 0.5 + (sizes - (low + high) / 2) / max(high - low, 1)
            squares = np.where(chances > 0.2, chances, 0) ** 2
            seen, count = weights @ squares**2, len(own[chances >= thresholds.get(label, 0.5)])
            sums = sums.plus(cls(seen, squares.sum(), squares @ places, seen, 0, count))
        return sums

    def plus(self, other: Evidence) -> Evidence:
        return Evidence(*np.add(self, other).tolist())

    @property
    def quality(self) -> float:
        """Near 1 if the detections are certain and of usual sizes, however many they are."""
        return self.seen / max(self.squares, 1e-9)

    @property
    def merit(self) -> float:
        """A finer scale has more room for false positives, which the quality makes up for."""
        return (self.total - self.error) * self.quality

    def lies_under(self, place: float) -> bool:
        return self.places < place * self.squares and self.squares >= ONE / 2

    def is_clear(self, least: float) -> bool:
        in_range = MIDDLE[0] * self.squares <= self.places <= MIDDLE[1] * self.squares
        return in_range and self.seen >= least and self.quality >= CLEAR


class Choice(NamedTuple):
    scale: Scale
    searched: bool = False
    rival: Scale | None = None
    """A scale that has about as much evidence, and would give another count."""
    counts: tuple[int, int] = (0, 0)
    """Estimates for both."""


@dataclass
class Search:
    """The evidence for each scale, from one image or from several frames of one size."""

    cascade: Cascade
    scales: list[Scale]
    evidence: dict[Scale, Evidence] = field(default_factory=dict)
    found: dict[Scale, dict[Tile, Detections | None]] = field(default_factory=dict)
    """In the last image, so that those tiles need not be looked at again."""
    _looks: Counter[Scale] = field(default_factory=Counter)

    def look_at(self, raster: Raster) -> None:
        """Try the scales in turn, until one is clearly right."""
        self.found, first = {}, self.scales[0]
        if all(own.seen < ONE / 2 for own in self.evidence.values()):  # empty frames say nothing
            self.evidence, self._looks = {}, Counter()
        for scale in self.scales if len(self.scales) > 1 else ():
            is_finer = scale in self.scales[2:] and float(scale) > 1
            if is_finer and not self.evidence.get(float(scale) / 2, Evidence()).lies_under(0):
                continue
            is_sparse = (first, scale) == ("fit", 1) and self.evidence[first].seen < ONE / 2
            new = self._sampled(raster, scale, is_sparse)
            self.evidence[scale] = own = self.evidence.get(scale, Evidence()).plus(new)
            self._looks[scale] += 1
            as_trained = scale == "fit" and _is_usual(self.cascade, max(raster.size))
            is_clear = own.is_clear(ONE if scale == first else SOME) or (
                as_trained and not own.lies_under(MIDDLE[0])
            )
            if is_clear and self.choice().scale == scale:
                return

    @property
    def is_settled(self) -> bool:
        return len(self.scales) == 1 or any(x.seen >= ENOUGH for x in self.evidence.values())

    def choice(self) -> Choice:
        if not self.evidence:
            return Choice(self.scales[0])
        means = {x: Evidence(*np.divide(own, self._looks[x])) for x, own in self.evidence.items()}
        merits = {scale: own.merit * (1 if scale == 1 else BETWEEN) for scale, own in means.items()}
        first = means[self.scales[0]]
        merits[self.scales[0]] = FAVOUR * (first.total * first.quality + first.error / 2) + ONE / 2
        best = max(merits, key=merits.__getitem__)
        won = means.pop(best)
        for rival, own in sorted(means.items(), key=lambda item: -item[1].merit):
            differs = abs(own.objects - won.objects) > max(0.15 * won.objects, 1)
            if differs and own.merit >= max(SPLIT * won.merit, ONE / 2):
                return Choice(best, True, rival, (round(won.objects), round(own.objects)))
        return Choice(best, True)

    def _sampled(self, raster: Raster, scale: Scale, is_sparse: bool) -> Evidence:
        plan = plan_at(self.cascade, raster.size, scale)
        tiles, found, sums, views = plan.tiles(raster.name), {}, Evidence(), 0.0
        for number in np.random.default_rng(0).permutation(len(tiles)):
            tile = tiles[number]
            found[tile] = own = detect_tile(self.cascade, raster, plan.size, tile)
            if own is not None:
                sums = sums.plus(Evidence.of(self.cascade, own, tile))
                views += float(areas(np.array(tile.window))) / self.cascade.scaling.long_side**2
            most = SEARCHED_VIEWS if is_sparse and sums.seen < SOME else SAMPLED_VIEWS
            if views >= most or (sums.seen >= ENOUGH and views >= SAMPLED_VIEWS / 4):
                break
        self.found[scale], times = found, len(tiles) / len(found)
        return sums._replace(total=times * sums.seen, error=times - 1, objects=times * sums.objects)


def report_choices(choices: Mapping[str, Choice]) -> None:
    """Says which scale each of the named images was given, where there was a choice."""
    by_scale, doubts = defaultdict(list), []
    for name, choice in choices.items():
        if choice.searched:
            by_scale[choice.scale].append(name)
        if choice.rival is not None:
            doubts.append(
                f"{name} holds about {choice.counts[0]:,} objects at --scale "
                f"{scale_name(choice.scale)}, which was used, and {choice.counts[1]:,} at --scale "
                f"{scale_name(choice.rival)}"
            )
    for scale, names in by_scale.items():
        meaning = (
            _MEANINGS.get(scale) or f"objects {1 / float(scale):.2g} times as large as in training"
        )
        log.info("Chose --scale %s (%s) for %s", scale_name(scale), meaning, abridged(names))
    if doubts:
        more = f" So it is with {len(doubts) - 5} more." * (len(doubts) > 5)
        log.warning(
            "The scale is in doubt: %s.%s Give --scale if you know.", "; ".join(doubts[:5]), more
        )
