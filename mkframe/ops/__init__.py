"""The public toolbox for boxes and feature maps: IoU, NMS, pooling, vocabularies, PCA."""

from mkframe.ops.arrays import as_float32
from mkframe.ops.boxes import (
    all_boxes,
    areas,
    box_iou,
    clip_boxes,
    contains,
    in_parts,
    map_boxes,
    paired_iou,
    ranking,
)
from mkframe.ops.hellinger import region_features
from mkframe.ops.offsets import apply_offsets, box_offsets, expand_boxes
from mkframe.ops.pca import Pca
from mkframe.ops.pooling import Integral, cell_edges, point_cells
from mkframe.ops.resampling import Standardiser, roi_align
from mkframe.ops.vocabulary import Vocabulary

__all__ = [
    "Integral",
    "Pca",
    "Standardiser",
    "Vocabulary",
    "all_boxes",
    "apply_offsets",
    "areas",
    "as_float32",
    "box_iou",
    "box_offsets",
    "cell_edges",
    "clip_boxes",
    "contains",
    "expand_boxes",
    "in_parts",
    "map_boxes",
    "paired_iou",
    "point_cells",
    "ranking",
    "region_features",
    "roi_align",
]
