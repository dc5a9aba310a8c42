"""Detections in images that the detector has not learned from, and which of them are hits."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from mkframe.api import Detections, Object, State, View
from mkframe.evaluation import Matches, by_class, match_all


def noted(view: View, detections: Detections) -> State:
    """For `map_detections`."""
    return {"detections": detections, "objects": view.objects, "size": view.size}


@dataclass(frozen=True)
class HeldOut:
    detections: Sequence[Detections]
    objects: Sequence[Sequence[Object]]

    @classmethod
    def of(cls, images: Iterable[State]) -> "HeldOut":
        """From what `noted` gives."""
        images = list(images)
        objects = [[Object(*fields) for fields in image["objects"]] for image in images]
        return cls([image["detections"] for image in images], objects)

    def matches(self) -> dict[str, Matches]:
        return match_all(by_class(self.detections, list(self.detections[0])), self.objects)
