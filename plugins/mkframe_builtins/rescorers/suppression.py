"""Non-maximum suppression (Sec. 4.2)."""

from pydantic import PositiveInt

from mkframe.api import Detections, Overlap, Rescorer, State, View


class Suppression(Rescorer):
    """Keeps each class's best boxes that do not overlap a better one."""

    name = "nms"

    channels: tuple[str, ...] = ()
    overlap: Overlap = 0.2
    """A box that overlaps a better one by more than this is dropped."""
    keep: PositiveInt = 10
    """The most detections of one class in an image."""

    def rescore(self, view: View, detections: Detections, state: State) -> Detections:
        return {
            label: found.suppressed(self.overlap, self.keep) for label, found in detections.items()
        }
