"""Finds the images that show one picture: copies, video frames and augmented versions.

Each image's coarse look picks a few candidates. A candidate is aligned with it, and counts if the
detail agrees both over the whole image and at the objects. So pictures of one fixed scene with
other objects in it stay apart.
"""

import itertools
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import NamedTuple

import cv2
import numpy as np

from mkframe.data.annotations import Record, boxes_of
from mkframe.data.images import Scaling, read_image
from mkframe.errors import ImageError
from mkframe.ops.arrays import Array, Floats, Ints, Mask
from mkframe.ops.boxes import box_iou, rescaled

VERSION = 2
"""Part of the cache's key: raise it with any change to what is found."""
SIDE = 64
FREQUENCIES = 8
CANDIDATES = 5
LEAF, TREES = 512, 8
MAX_SHIFT = 0.15
"""As a share of the image's side."""
SAME_LOOK, SAME_DETAIL, SAME_IMAGE = 0.45, 0.8, 0.97
"""Correlations: of a candidate's coarse look, of its aligned detail, and of a plain copy's."""

_TURNS = list(itertools.product((False, True), (1, -1), (1, -1)))
"""The eight flips and quarter turns: whether to transpose, then the steps down and across."""
_WINDOW = cv2.createHanningWindow((SIDE, SIDE), cv2.CV_32F) ** 0.5


def near_duplicates(records: Sequence[Record]) -> list[tuple[float, int, int]]:
    """The likeness and the places of enough pairs to connect the images of each picture."""
    with ThreadPoolExecutor(cv2.getNumberOfCPUs()) as pool:
        thumbnails = list(pool.map(_thumbnail, records))
    found = []
    for a, b, turn in _candidates(np.array([_look(x) for x in thumbnails])):
        first, second = (_Picture.of(thumbnails[x], records[x]) for x in (a, b))
        if likeness := _likeness(first, second, turn):
            found.append((likeness, a, b))
    return found


def _thumbnail(record: Record) -> Array:
    assert record.path is not None
    try:
        pixels, _ = read_image(record.path, Scaling(2 * SIDE))
    except ImageError:  # whoever needs its pixels reports it
        return np.zeros((SIDE, SIDE), np.uint8)
    grey = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
    return _unpadded(cv2.resize(grey, (SIDE, SIDE), interpolation=cv2.INTER_AREA))


def _unpadded(grey: Array) -> Array:
    """Without the black margin that a shift or a turn leaves, whose edge outweighs the rest."""
    black = np.pad(grey < 6, 1, constant_values=True).astype(np.uint8)
    margin = (cv2.connectedComponents(black)[1] == 1)[1:-1, 1:-1].astype(np.uint8)
    if not 0 < margin.mean() < 0.3:
        return grey
    return cv2.inpaint(grey, cv2.dilate(margin, np.ones((3, 3))), 2, cv2.INPAINT_TELEA)


def _look(thumbnail: Array) -> Floats:
    """The lowest DCT coefficients, of unit length, weighted so that shading does not dominate."""
    steps = np.arange(FREQUENCIES)
    low = cv2.dct(thumbnail.astype(np.float32))[:FREQUENCIES, :FREQUENCIES]
    low = low * np.hypot(steps, steps[:, None])
    return (low / (np.linalg.norm(low) + 1e-3)).astype(np.float32)


def _candidates(looks: Floats) -> list[tuple[int, int, int]]:
    """Each image's most similar ones, and the turn that brings the second onto the first."""
    steps = np.arange(FREQUENCIES)
    turned = np.array(  # a flip changes the sign of the odd frequencies
        [
            (looks.swapaxes(1, 2) if swap else looks) * np.outer(down**steps, across**steps)
            for swap, down, across in _TURNS
        ],
        np.float32,
    ).reshape(len(_TURNS), len(looks), -1)
    unoriented, rng = np.abs(turned).mean(axis=0), np.random.default_rng(0)
    found: dict[tuple[int, int], tuple[float, int]] = {}
    for _ in range(TREES if len(looks) > LEAF else 1):
        for leaf in _leaves(np.arange(len(looks)), unoriented, rng):
            by_turn = turned[0, leaf] @ turned[:, leaf].swapaxes(1, 2)
            alike = by_turn.max(axis=0)
            np.fill_diagonal(alike, 0)
            rows, columns = np.nonzero(alike >= np.maximum(_kth_largest(alike), SAME_LOOK))
            for row, column in zip(rows, columns, strict=True):
                a, b = sorted((row, column))
                found[leaf[a], leaf[b]] = alike[a, b], int(by_turn[:, a, b].argmax())
    taken, chosen = np.zeros(len(looks), int), []
    for (a, b), (_, turn) in sorted(found.items(), key=lambda item: -item[1][0]):
        if min(taken[a], taken[b]) < CANDIDATES:
            taken[[a, b]] += 1
            chosen.append((int(a), int(b), turn))
    return chosen


def _kth_largest(alike: Floats) -> Floats:
    return np.sort(alike, axis=1)[:, -CANDIDATES:][:, :1]


def _leaves(members: Ints, points: Floats, rng: np.random.Generator) -> Iterator[Ints]:
    """The leaves of a random projection tree. Only within one are all pairs compared."""
    if len(members) <= LEAF:
        yield np.sort(members)
        return
    a, b = points[rng.choice(members, 2, replace=False)]
    for half in np.array_split(members[np.argsort(points[members] @ (a - b), kind="stable")], 2):
        yield from _leaves(half, points, rng)


class _Picture(NamedTuple):
    detail: Floats
    """(SIDE, SIDE), band-passed: without the shading, and without the noise."""
    boxes: Floats
    labels: Array

    @classmethod
    def of(cls, thumbnail: Array, record: Record) -> "_Picture":
        assert record.size is not None
        fine, coarse = (cv2.GaussianBlur(thumbnail.astype(np.float32), (0, 0), x) for x in (1, 3))
        objects = (record.objects or ())[:500]
        boxes = rescaled(boxes_of(objects), record.size, (SIDE, SIDE))
        return cls(fine - coarse, boxes, np.array([item.label for item in objects], str))

    def turned(self, turn: int) -> "_Picture":
        swap, down, across = _TURNS[turn]
        detail = (self.detail.T if swap else self.detail)[::down, ::across]
        corners = self.boxes.reshape(-1, 2, 2)[..., :: -1 if swap else 1]
        corners = np.sort((corners - SIDE / 2) * (across, down) + SIDE / 2, axis=1)
        return _Picture(np.ascontiguousarray(detail), corners.reshape(-1, 4), self.labels)

    @property
    def is_bare(self) -> bool:
        """Whether it is an object or two on a plain ground, which a shift maps onto any other."""
        ground = np.ones((SIDE, SIDE), bool)
        for part in _parts(self.boxes[:2], margin=6):
            ground[part] = False
        if len(self.boxes) > 2 or ground.mean() < 0.5:
            return False
        return bool(self.detail[ground].std() <= 0.03 * np.abs(self.detail).max())


def _parts(boxes: Floats, margin: int) -> list[tuple[slice, slice]]:
    around = np.clip(boxes.round() + margin * np.array([-1, -1, 1, 1]), 0, SIDE).astype(int)
    return [(slice(y1, y2), slice(x1, x2)) for x1, y1, x2, y2 in around]


def _likeness(first: _Picture, second: _Picture, turn: int) -> float:
    """The correlation of their aligned detail; 0 if they differ at the objects."""
    in_place = _correlation(first.detail, second.detail)
    if first.is_bare:
        return in_place if in_place >= SAME_IMAGE else 0
    # A fixed camera is neither turned nor moved far, even if its scene repeats like a chess board.
    fixed = in_place >= SAME_DETAIL
    second = second if fixed else second.turned(turn)
    warp = _alignment(first.detail, second.detail, 2 if fixed else round(MAX_SHIFT * SIDE))
    moved, seen = _warped(second.detail, warp)
    likeness = _correlation(first.detail[seen], moved[seen])
    if likeness < SAME_DETAIL or seen.mean() < 0.6:
        return 0
    corners = second.boxes.reshape(-1, 2, 2)
    centres = (corners.mean(axis=1) - warp[:, 2]) @ np.linalg.inv(warp[:, :2]).T
    halves = (corners[:, 1] - corners[:, 0]) / 2
    boxes = np.hstack([centres - halves, centres + halves])
    # Objects move a little between frames, and a copy may be labelled in another way.
    same = (box_iou(first.boxes, boxes) > 0.5) & (first.labels[:, None] == second.labels)
    agree = np.concatenate([same.any(axis=1), same.any(axis=0)])
    for place, part in enumerate(_parts(np.vstack([first.boxes, boxes]), margin=1)):
        if not agree[place]:
            a, b = (x[part][seen[part]] for x in (first.detail, moved))
            agree[place] = len(a) < 4 or _correlation(a, b) >= max(0.9, likeness - 0.01)
    return likeness if agree.sum() >= 0.95 * len(agree) else 0


def _alignment(first: Floats, second: Floats, reach: int) -> Floats:
    """The (2, 3) affine map from the first image's pixels to the second's."""
    warp = np.eye(2, 3, dtype=np.float32)
    spectra = [cv2.dft(x * _WINDOW) for x in (second, first)]
    products = cv2.idft(cv2.mulSpectrums(spectra[0], spectra[1], 0, conjB=True))
    near = np.roll(products, reach, (0, 1))[: 2 * reach + 1, : 2 * reach + 1]
    warp[:, 2] = np.subtract(np.unravel_index(near.argmax(), near.shape), reach)[::-1]
    moved, seen = _warped(second, warp)
    if 0.4 < _correlation(first[seen], moved[seen]) < SAME_IMAGE:  # maybe turned or cropped too
        with suppress(cv2.error):  # it does not converge
            stop = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 12, 3e-3)
            _, fitted = cv2.findTransformECC(first, second, warp.copy(), cv2.MOTION_AFFINE, stop)
            if np.abs(fitted[:, :2] - np.eye(2)).max() < 0.35:
                return np.asarray(fitted, np.float32)
    return warp


def _warped(image: Floats, warp: Floats) -> tuple[Floats, Mask]:
    """The image on the other's pixels, and which of those it covers."""
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    moved, covered = (
        np.asarray(cv2.warpAffine(x, warp, (SIDE, SIDE), flags=flags), np.float32)
        for x in (image, np.ones_like(image))
    )
    return moved, covered > 0.99


def _correlation(first: Floats, second: Floats) -> float:
    scale = np.sqrt(np.vdot(first, first) * np.vdot(second, second))
    return float(np.vdot(first, second) / (scale + 1e-3))
