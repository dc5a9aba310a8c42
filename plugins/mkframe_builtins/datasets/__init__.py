"""The built-in datasets."""

from mkframe.api import DataSet, hookimpl
from mkframe_builtins.datasets.coco import Coco
from mkframe_builtins.datasets.createml import CreateMl
from mkframe_builtins.datasets.csv_table import Csv
from mkframe_builtins.datasets.cvat import Cvat
from mkframe_builtins.datasets.kitti import Kitti
from mkframe_builtins.datasets.label_studio import LabelStudio
from mkframe_builtins.datasets.labelme import LabelMe
from mkframe_builtins.datasets.shapes import Shapes
from mkframe_builtins.datasets.via import Via
from mkframe_builtins.datasets.voc import PascalText, Voc
from mkframe_builtins.datasets.yolo import Yolo


@hookimpl
def mkframe_datasets() -> list[type[DataSet]]:
    return [
        Coco,
        CreateMl,
        Csv,
        Cvat,
        Kitti,
        LabelMe,
        LabelStudio,
        PascalText,
        Shapes,
        Via,
        Voc,
        Yolo,
    ]
