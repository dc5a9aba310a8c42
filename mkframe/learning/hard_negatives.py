"""Hard-negative mining (Sec. 4.2): which boxes may be negatives, and the loop that mines them."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np

from mkframe.data.annotations import Object, boxes_of, in_crowd
from mkframe.evaluation.matching import MATCH_IOU
from mkframe.ops.arrays import Floats, Mask
from mkframe.ops.boxes import box_iou

SAME_OBJECT_IOU = 0.3


def may_be_negative(
    boxes: Floats,
    objects: Sequence[Object],
    label: str | None = None,
    max_iou: float = np.inf,
    *,
    likely: Mask | bool = False,
) -> Mask:
    """Which of an image's (n, 4) boxes may be negatives for one class, or for all classes.

    Every learner asks this. A negative's IoU with each object is under `max_iou`. Whatever that
    limit, it neither matches an ignored (`difficult`) object nor lies in a crowd, since the labels
    do not say that such a box is wrong.

    In a partly labelled image, the learner marks the boxes that it finds `likely` to be objects.
    Those are negatives only where they are a poor box for an object that has a label.
    """
    own = [item for item in objects if label in (None, item.label)]
    limits = np.array([min(max_iou, MATCH_IOU) if item.difficult else max_iou for item in own])
    ious = box_iou(boxes_of(own), boxes)
    unlabelled = likely & (ious < SAME_OBJECT_IOU).all(axis=0)
    return (ious < limits[:, None]).all(axis=0) & ~in_crowd(boxes, own) & ~unlabelled


def fit_with_mining[Model, Mined](
    mine: Callable[[Model | None, int], Mined],
    fit: Callable[[Sequence[Mined], Model | None], Model],
    rounds: Iterable[int],
    model: Model | None = None,
) -> Model:
    """In each round, mine the last model's errors and fit again. Return the last model.

    `mine(model, round)` gives the round's new samples: without a model, the positives and some
    easy negatives. `fit(mined, model)` gets the samples of each round so far.
    """
    mined: list[Mined] = []
    for number in rounds:
        mined.append(mine(model, number))
        model = fit(mined, model)
    if model is None:
        raise ValueError("mining needs a round, or a model to start from")
    return model
