"""Declares a split partly labelled, and notices one that looks so without being declared."""

import dataclasses
import logging

from mkframe.data.annotations import Split
from mkframe.evaluation.matching import by_class, match_all
from mkframe.learning.partial_labels import labelled_share
from mkframe.training.steps import Trained

log = logging.getLogger(__name__)

SUSPICIOUS_SHARE = 0.65
FEWEST_OBJECTS = 10
_IMAGES_OF_A_FOLD = 64


def all_partial(split: Split) -> Split:
    records = tuple(dataclasses.replace(record, partial=True) for record in split.records)
    return dataclasses.replace(split, records=records)


def warn_if_partial(trained: Trained) -> None:
    """A poor detector's precision falls as its recall grows; missing labels keep it level."""
    cascade = trained.runner.cascade
    if not any(step.component.thresholds(step.state.shared) for step in cascade.steps):
        return  # its steps were not cross-fitted for a user's data
    out_of_fold = trained.out_of_fold(_IMAGES_OF_A_FOLD)
    found = {x: own for x, own in out_of_fold.items() if not x.record.partial}
    if sum(len(image.objects) for image in found) < FEWEST_OBJECTS:
        return
    matches = match_all(by_class(found.values(), cascade.classes), [x.objects for x in found])
    early, late = (labelled_share(matches.values(), recall) for recall in (0.3, 0.7))
    if 0 < 0.7 * early < late < SUSPICIOUS_SHARE and early < SUSPICIOUS_SHARE:
        log.warning(
            "The labels look partial: only about %.0f%% of the objects seem to have a box. If so, "
            "the model has learned the others as background. Train again with --partial.",
            100 * early,
        )
