"""Trains a per-class classifier by bootstrapping (Sec. 4.2): fit, mine hard negatives, fit again.

The rounds run in step across the classes, so that an image is read once for all of them.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from mkframe.learning.hard_negatives import fit_with_mining
from mkframe.runtime.statefile import State
from mkframe.training.images import TrainingImage, balanced_subsets
from mkframe.training.mining import Miner, positives
from mkframe.training.rejection import rejection_thresholds
from mkframe.training.rounds import Round, Rounds
from mkframe.training.training_set import CachedTrainingSet
from mkframe.training.working_set import Chosen

if TYPE_CHECKING:
    from mkframe.training.classifier import PerClassClassifier


def bootstrap(
    classifier: PerClassClassifier,
    training: CachedTrainingSet,
    held_out: Sequence[TrainingImage] = (),
) -> State:
    """Sec. 4.2: fit to the objects and some negatives, then mine each subset in turn and refit.

    A class learns from the `held_out` images only if they have all of its objects.
    """
    options = training.options
    subsets = balanced_subsets(training.images, options.subsets)
    rounds = Rounds(classifier, training, last=len(subsets) * options.visits)
    thresholds = rejection_thresholds(training, subsets, classifier.errors_per_object)
    miner = Miner(classifier, training, thresholds, rounds.budget.room)

    def mine(previous: Round | None, number: int) -> Chosen:
        this = rounds.begin(number)
        if previous is None:
            objects, spare = (
                positives(images, training.classes, options, rounds.budget.room)
                for images in (training.images, held_out)
            )
            negatives = miner.first_negatives(this, subsets)
            return {label: (objects[label] or spare[label]) + negatives[label] for label in objects}
        visit, turn = divmod(number - 1, len(subsets))
        return miner.hard_negatives(this, previous, subsets[turn], visit)

    def fit(mined: Sequence[Chosen], previous: Round | None) -> Round:
        return rounds.fit(mined[-1], previous)

    last = fit_with_mining(mine, fit, *rounds.remaining())
    return {
        "classes": {label: entry.shared for label, entry in last.states.items()},
        "rejection_thresholds": thresholds,
    }
