"""Which candidates make hard negatives (Sec. 4.2)."""

from pydantic import Field, PositiveInt

from mkframe.ops.arrays import Floats
from mkframe.ops.boxes import ScoredBoxes, box_iou
from mkframe.pipeline.contracts.component import Options


class NegativeRule(Options):
    overlap: float = Field(default=0.2, gt=0, le=1)
    """A negative overlaps every object of its class by less than this."""
    per_image: PositiveInt = 3
    """The most that are taken from one image, for one class, in one round."""
    mutual_overlap: float = Field(default=0.5, ge=0, le=1)
    """The most that those may overlap each other."""

    def errors(self, candidates: ScoredBoxes, objects: Floats) -> ScoredBoxes:
        """Those that avoid all boxes of the class, the truncated and difficult ones too."""
        if not len(objects):
            return candidates
        return candidates[box_iou(objects, candidates.boxes).max(axis=0) < self.overlap]

    def hardest(self, errors: ScoredBoxes) -> ScoredBoxes:
        return errors.suppressed(self.mutual_overlap, self.per_image)
