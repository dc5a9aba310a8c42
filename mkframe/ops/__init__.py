"""The public toolbox for boxes and feature maps: IoU, NMS, pooling, vocabularies."""

from mkframe.ops.arrays import as_float32
from mkframe.ops.boxes import areas, box_iou, contains, in_parts, ranking
from mkframe.ops.offsets import apply_offsets, box_offsets, expand_boxes
from mkframe.ops.pooling import Integral, cell_edges, point_cells
from mkframe.ops.vocabulary import Vocabulary

__all__ = [
    "Integral",
    "Vocabulary",
    "apply_offsets",
    "areas",
    "as_float32",
    "box_iou",
    "box_offsets",
    "cell_edges",
    "contains",
    "expand_boxes",
    "in_parts",
    "point_cells",
    "ranking",
]
