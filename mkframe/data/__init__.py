"""Boxes, images and their annotations."""

from mkframe.data.annotations import boxes_of
from mkframe.data.csv_text import CsvHeader, with_decimal_point
from mkframe.data.files import LARGE_FILE, SMALL_FILE, is_aside, read_bytes, read_text, walk
from mkframe.data.images import IMAGE_SUFFIXES, Scaling, image_size, read_image
from mkframe.data.label_files import is_label_file
from mkframe.data.yaml_text import parse_yaml

__all__ = [
    "IMAGE_SUFFIXES",
    "LARGE_FILE",
    "SMALL_FILE",
    "CsvHeader",
    "Scaling",
    "boxes_of",
    "image_size",
    "is_aside",
    "is_label_file",
    "parse_yaml",
    "read_bytes",
    "read_image",
    "read_text",
    "walk",
    "with_decimal_point",
]
