"""Detections in images that the detector has not learned from, and which of them are hits."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from mkframe.api import Detections, Object, State, View, boxes_of
from mkframe.evaluation import MATCH_IOU, Matches, by_class, match_all
from mkframe.learning import completed, may_be_negative
from mkframe.ops import box_iou


def with_truth(view: View, detections: Detections) -> State:
    """For `map_detections`."""
    return {
        "detections": detections,
        "objects": view.objects,
        "size": view.size,
        "partial": view.partial,
    }


def judged(view: View, detections: Detections) -> State:
    """As `with_truth`, but only the boxes that lie on an object or may be negatives."""
    counted = [item for item in view.objects if not item.difficult]
    kept = {}
    for label, found in detections.items():
        on_object = (box_iou(found.boxes, boxes_of(counted, label)) >= MATCH_IOU).any(axis=1)
        kept[label] = found[on_object | may_be_negative(found.boxes, view.objects, label)]
    return with_truth(view, kept)


@dataclass(frozen=True)
class OutOfFold:
    detections: Sequence[Detections]
    objects: Sequence[Sequence[Object]]

    @classmethod
    def of(cls, images: Iterable[State]) -> OutOfFold:
        """From what `with_truth` gives. Partly labelled images get their likely objects too."""
        images = list(images)
        objects = [[Object(*fields) for fields in image["objects"]] for image in images]
        detections = [image["detections"] for image in images]
        if partial := [number for number, image in enumerate(images) if image["partial"]]:
            whole = completed([detections[x] for x in partial], [objects[x] for x in partial])
            for number, own in zip(partial, whole, strict=True):
                objects[number] = own
        return cls(detections, objects)

    def matches(self) -> dict[str, Matches]:
        return match_all(by_class(self.detections, list(self.detections[0])), self.objects)
