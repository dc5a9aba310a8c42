"""Detections in files: VOC results, YOLO text, JSON lines, COCO results and CSV."""
