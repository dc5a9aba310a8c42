"""Boxes, images and their annotations."""

from mkframe.data.annotations import boxes_of
from mkframe.data.csv_text import CsvHeader, with_decimal_point
from mkframe.data.files import LARGE_FILE, read_bytes, read_text
from mkframe.data.images import IMAGE_SUFFIXES, image_size
from mkframe.data.yaml_text import parse_yaml

__all__ = [
    "IMAGE_SUFFIXES",
    "LARGE_FILE",
    "CsvHeader",
    "boxes_of",
    "image_size",
    "parse_yaml",
    "read_bytes",
    "read_text",
    "with_decimal_point",
]
