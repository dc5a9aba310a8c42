"""Detections in files: VOC results, JSON lines, COCO results and CSV."""
