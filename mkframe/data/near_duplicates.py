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

VERSION = 1
"""Part of the cache's key: raise it with any change to what is found."""
SIDE = 64
CANDIDATES = 5
LEAF, TREES = 512, 8
MAX_SHIFT = 0.2
"""As a share of the image's side."""
TILTS = (-16, -8, 8, 16)
"""In degrees. They are tried, plain and mirrored, for images with the same objects."""
SAME_LOOK, SAME_DETAIL, SAME_IMAGE = 0.45, 0.8, 0.97
"""Correlations: of a candidate's coarse look, of its aligned detail, and of a plain copy's."""

_TURNS = list(itertools.product((False, True), (1, -1), (1, -1)))
"""The eight flips and quarter turns: whether to transpose, then the steps down and across."""
_STEPS = np.arange(8)
_SIGNS = np.array([np.outer(down**_STEPS, across**_STEPS) for _, down, across in _TURNS])
"""A flip changes the sign of the DCT's odd frequencies."""
_RADII = np.hypot(*np.ogrid[-9:10, -9:10])
_WINDOW = cv2.createHanningWindow((SIDE, SIDE), cv2.CV_32F) ** 0.5


def near_duplicates(records: Sequence[Record]) -> list[tuple[float, int, int]]:
    """The likeness and the places of enough pairs to connect the images of each picture."""
    with ThreadPoolExecutor(cv2.getNumberOfCPUs()) as pool:
        thumbnails = list(pool.map(_thumbnail, records))
    pictures = [_Picture.of(*pair) for pair in zip(thumbnails, records, strict=True)]
    pairs = {
        *_candidates(np.stack([_layouts(x) for x in thumbnails], axis=1), CANDIDATES),
        *_candidates(np.stack([_textures(x.detail) for x in pictures], axis=1), 2),
    }
    found = ((_likeness(pictures[a], pictures[b]), a, b) for a, b in sorted(pairs))
    return [link for link in found if link[0]]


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


def _turned(image: Floats, turn: int) -> Floats:
    swap, down, across = _TURNS[turn]
    return (image.T if swap else image)[::down, ::across]


def _layouts(thumbnail: Array) -> Floats:
    """(turns, n): the lowest DCT coefficients, weighted so that shading does not dominate."""
    low = cv2.dct(thumbnail.astype(np.float32))[: len(_STEPS), : len(_STEPS)]
    low = low * np.hypot(_STEPS, _STEPS[:, None])
    return _unit(np.array([low.T if swap else low for swap, _, _ in _TURNS]) * _SIGNS)


def _textures(detail: Floats) -> Floats:
    """(turns, n): Fourier amplitudes against their neighbours', which a shift hardly changes."""
    middle = slice(SIDE // 2 - 9, SIDE // 2 + 10)
    spectrum = np.sqrt(np.abs(np.fft.fftshift(np.fft.fft2(detail * _WINDOW))[middle, middle]))
    peaks: Array = (spectrum - cv2.blur(spectrum, (5, 5))) * (_RADII > 2)
    return _unit(np.array([_turned(peaks, turn)[:10] for turn in range(len(_TURNS))]))


def _unit(turned: Floats) -> Floats:
    rows = turned.reshape(len(_TURNS), -1)
    return (rows / (np.linalg.norm(rows, axis=1, keepdims=True) + 1e-3)).astype(np.float32)


def _candidates(looks: Floats, count: int) -> list[tuple[int, int]]:
    """Each image with its `count` most similar ones, given their (turns, images, n) looks."""
    images = np.arange(looks.shape[1])
    unoriented, rng = np.abs(looks).mean(axis=0), np.random.default_rng(0)
    found: dict[tuple[int, int], float] = {}
    for _ in range(TREES if len(images) > LEAF else 1):
        for leaf in _leaves(images, unoriented, rng):
            alike = (looks[0, leaf] @ looks[:, leaf].swapaxes(1, 2)).max(axis=0)
            np.fill_diagonal(alike, 0)
            for row, columns in enumerate(np.argsort(-alike, axis=1)[:, :count]):
                for column in columns[alike[row, columns] >= SAME_LOOK]:
                    a, b = sorted((int(leaf[row]), int(leaf[column])))
                    found[a, b] = alike[row, column]
    taken, chosen = [0] * len(images), []
    for a, b in sorted(found, key=found.__getitem__, reverse=True):
        if min(taken[a], taken[b]) < count:
            taken[a], taken[b] = taken[a] + 1, taken[b] + 1
            chosen.append((a, b))
    return chosen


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
    def of(cls, thumbnail: Array, record: Record) -> _Picture:
        assert record.size is not None
        fine, coarse = (cv2.GaussianBlur(thumbnail.astype(np.float32), (0, 0), x) for x in (1, 3))
        objects = (record.objects or ())[:500]
        boxes = rescaled(boxes_of(objects), record.size, (SIDE, SIDE))
        return cls(fine - coarse, boxes, np.array([item.label for item in objects], str))

    def turned(self, turn: int) -> _Picture:
        swap, down, across = _TURNS[turn]
        detail = _turned(self.detail, turn)
        corners = self.boxes.reshape(-1, 2, 2)[..., :: -1 if swap else 1]
        corners = np.sort((corners - SIDE / 2) * (across, down) + SIDE / 2, axis=1)
        return _Picture(np.ascontiguousarray(detail), corners.reshape(-1, 4), self.labels)


def _parts(boxes: Floats, margin: int) -> list[tuple[slice, slice]]:
    around = np.clip(boxes.round() + margin * np.array([-1, -1, 1, 1]), 0, SIDE).astype(int)
    return [(slice(y1, y2), slice(x1, x2)) for x1, y1, x2, y2 in around]


def _likeness(first: _Picture, second: _Picture) -> float:
    """The correlation of their aligned detail; 0 if they differ at the objects."""
    in_place = _correlation(first.detail, second.detail)
    unrelated = len(first.labels) and len(second.labels) and not {*first.labels} & {*second.labels}
    if unrelated and in_place < SAME_IMAGE:
        return 0
    poses, reach = [(turn, 0) for turn in range(len(_TURNS))], round(MAX_SHIFT * SIDE)
    if in_place >= SAME_DETAIL:  # a fixed camera stays, even if its scene repeats like a board
        poses, reach = poses[:1], 2
    elif sorted(first.labels) == sorted(second.labels):
        poses += itertools.product((0, 1), TILTS)
    turn, start = _best_pose(first.detail, second.detail, poses, reach)
    second = second.turned(turn)
    warp = _refined(first.detail, second.detail, start)
    moved, seen = _warped(second.detail, warp)
    likeness = _correlation(first.detail[seen], moved[seen])
    if likeness < SAME_DETAIL or seen.mean() < 0.6:
        return 0
    if len(first.boxes) < 3 and in_place < SAME_IMAGE and _only_objects_agree(first, moved, seen):
        return 0
    corners = second.boxes.reshape(-1, 2, 2)
    centres = (corners.mean(axis=1) - warp[:, 2]) @ np.linalg.inv(warp[:, :2]).T
    halves = (corners[:, 1] - corners[:, 0]) / 2
    boxes = np.hstack([centres - halves, centres + halves])
    # Objects move a little between frames, and a copy may be labelled in another way.
    same = (box_iou(first.boxes, boxes) > 0.5) & (first.labels[:, None] == second.labels)
    agree = np.concatenate([same.any(axis=1), same.any(axis=0)])
    visible = np.ones(len(agree), bool)
    for place, part in enumerate(_parts(np.vstack([first.boxes, boxes]), margin=1)):
        if not agree[place]:
            a, b = (x[part][seen[part]] for x in (first.detail, moved))
            visible[place] = len(a) >= 4
            agree[place] = visible[place] and _correlation(a, b) >= max(0.9, likeness - 0.01)
    return likeness if agree.sum() >= max(0.95 * visible.sum(), len(agree) / 2) else 0


def _only_objects_agree(first: _Picture, moved: Floats, seen: Mask) -> bool:
    """On a plain ground, a shift maps any disc or scratch onto any other."""
    ground = seen.copy()
    for part in _parts(first.boxes, margin=6):
        ground[part] = False
    own, other = first.detail[ground], moved[ground]
    return bool(ground.mean() > 0.35 and (own.std() < 0.3 or _correlation(own, other) < 0.6))


def _best_pose(
    first: Floats, second: Floats, poses: Sequence[tuple[int, int]], reach: int
) -> tuple[int, Floats]:
    """Of several turns and tilts of the second, the one that correlates best within a shift.

    It gives the turn, and the (2, 3) affine map from the first's pixels to the turned second's.
    """
    own, near = cv2.dft(first * _WINDOW), np.arange(-reach, reach + 1)
    warps: list[Array] = [cv2.getRotationMatrix2D((SIDE / 2,) * 2, tilt, 1) for _, tilt in poses]
    products = []
    for (turn, tilt), warp in zip(poses, warps, strict=True):
        posed = _warped(_turned(second, turn), warp)[0] if tilt else _turned(second, turn)
        products.append(cv2.idft(cv2.mulSpectrums(cv2.dft(posed * _WINDOW), own, 0, conjB=True)))
    within = np.array(products)[:, near[:, None], near]
    best, y, x = np.unravel_index(within.argmax(), within.shape)
    warps[best][:, 2] += warps[best][:, :2] @ near[[x, y]]
    return poses[int(best)][0], warps[best].astype(np.float32)


def _refined(first: Floats, second: Floats, warp: Floats) -> Floats:
    """The map, fitted to a crop or a shear too."""
    moved, seen = _warped(second, warp)
    if 0.35 < _correlation(first[seen], moved[seen]) < SAME_IMAGE:
        with suppress(cv2.error):  # it does not converge
            stop = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 25, 2e-3)
            _, fitted = cv2.findTransformECC(first, second, warp.copy(), cv2.MOTION_AFFINE, stop)
            if np.abs(fitted[:, :2] - np.eye(2)).max() < 0.5:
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
