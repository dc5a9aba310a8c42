"""The built-in datasets."""

from mkframe.api import DataSet, hookimpl
from mkframe_builtins.datasets.coco import Coco
from mkframe_builtins.datasets.csv_table import Csv
from mkframe_builtins.datasets.shapes import Shapes
from mkframe_builtins.datasets.voc import PascalText, Voc
from mkframe_builtins.datasets.yolo import Yolo


@hookimpl
def mkframe_datasets() -> list[type[DataSet]]:
    return [Coco, Csv, PascalText, Shapes, Voc, Yolo]
