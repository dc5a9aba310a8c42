"""A recipe's options for hard negatives (Sec. 4.2)."""

from collections.abc import Sequence

from pydantic import Field, PositiveInt

from mkframe.data.annotations import Object
from mkframe.learning.hard_negatives import may_be_negative
from mkframe.ops.boxes import ScoredBoxes
from mkframe.pipeline.contracts.component import Options


class NegativeRule(Options):
    """How far a hard negative stays from the objects, and how many one image gives."""

    overlap: float = Field(default=0.2, gt=0, le=1)
    """A negative's IoU with every object of its class is under this."""
    per_image: PositiveInt = 3
    """The most that are taken from one image, for one class, in one round."""
    mutual_overlap: float = Field(default=0.5, ge=0, le=1)
    """The highest IoU that those may have with each other."""

    def allowed(self, found: ScoredBoxes, objects: Sequence[Object], label: str) -> ScoredBoxes:
        """Those that may be negatives for the class."""
        return found[may_be_negative(found.boxes, objects, label, self.overlap)]

    def hardest(self, negatives: ScoredBoxes) -> ScoredBoxes:
        return negatives.suppressed(self.mutual_overlap, self.per_image)
