"""The built-in datasets."""

from mkframe.api import DataSet, hookimpl
from mkframe_builtins.datasets.shapes import Shapes
from mkframe_builtins.datasets.voc import Voc


@hookimpl
def mkframe_datasets() -> list[type[DataSet]]:
    return [Shapes, Voc]
