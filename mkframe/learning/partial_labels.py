"""Which boxes are likely objects in an image that is only partly labelled.

The labelled objects are taken as a random sample of all objects (Elkan and Noto, 2008). So the
others score as they do, unless the learner has memorised the few that it was given.
"""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from mkframe.data.annotations import Object
from mkframe.evaluation.matching import MATCH_IOU, Matches, by_class, match_all
from mkframe.learning.hard_negatives import may_be_negative
from mkframe.ops.arrays import Floats, Ints
from mkframe.ops.boxes import Detections, map_boxes


def likely_score(labelled_scores: Floats, labelled: int) -> float:
    """The log-odds from which a box is likely an object, given those of some labelled objects.

    The fewer objects are `labelled` in all, the further the others may lie below them.
    """
    if not len(labelled_scores):
        return np.inf
    return float(np.median(labelled_scores)) - 0.5 - 10 / max(labelled, 4) ** 0.5


def labelled_share(matches: Iterable[Matches], recall: float = 0.5) -> float:
    """The precision down to this recall: the share of the objects that have a label, if the
    detector makes few mistakes that far. It is 0 if the detector never gets that far.
    """
    hits = detections = 0
    for own in matches:
        wanted, ranks = int(np.ceil(recall * own.objects)), np.flatnonzero(own.hit) + 1
        hits += wanted * (len(ranks) >= wanted)
        detections += ranks[wanted - 1] if 0 < wanted <= len(ranks) else wanted
    return hits / max(detections, 1)


def completed(
    images: Sequence[Detections], objects: Sequence[Sequence[Object]]
) -> list[list[Object]]:
    """Each image's objects, and those of its out-of-fold detections that likely are others."""
    distinct = [map_boxes(lambda x: x.suppressed(MATCH_IOU), found) for found in images]
    matches = match_all(by_class(distinct, list(images[0])), objects)
    whole = [list(own) for own in objects]
    for label, rows in _unlabelled(matches).items():
        found = matches[label].found[rows]
        for image, box in zip(found.images.tolist(), found.boxes, strict=True):
            if not may_be_negative(box[None], objects[image], likely=True)[0]:
                whole[image].append(Object(label, tuple(box.tolist())))
    return whole


def _unlabelled(matches: Mapping[str, Matches]) -> dict[str, Ints]:
    """By class, the best unmatched detections: as many as the matched ones stand for."""
    share = max(labelled_share(matches.values()), 0.1)
    labelled = sum(own.objects for own in matches.values())
    rows: dict[str, Ints] = {}
    for label, own in matches.items():
        hits, unmatched = np.append(0, own.hit.cumsum()), np.flatnonzero(~own.hit)
        # Recall² / detections peaks where F1 does, and needs no negatives (Lee and Liu, 2003).
        cut = np.argmax(hits**2 / np.maximum(np.arange(len(hits)), 1))
        least = likely_score(own.found.scores[own.hit], labelled)
        likely = int((own.found.scores[unmatched] > least).sum())
        rows[label] = unmatched[: max(round(hits[cut] * (1 / share - 1)), likely)]
    return rows
