"""Detections against ground truth."""

from mkframe.data.results.found import Found
from mkframe.evaluation.coco_ap import ap50_95
from mkframe.evaluation.matching import MATCH_IOU, Matches, by_class, match_all
from mkframe.evaluation.operating_point import f1_scores
from mkframe.evaluation.precision_recall import average_precision, pr_curve

__all__ = [
    "MATCH_IOU",
    "Found",
    "Matches",
    "ap50_95",
    "average_precision",
    "by_class",
    "f1_scores",
    "match_all",
    "pr_curve",
]
