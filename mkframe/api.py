"""The contracts that plugins implement, and the types in their signatures."""

from mkframe.data.annotations import WHOLE, Object, Record, Split, boxes_of
from mkframe.data.census import Census
from mkframe.errors import MkframeError
from mkframe.learning.packing import Packed, Tiles
from mkframe.ops.arrays import Array, Floats, Ints, Mask, Pixels
from mkframe.ops.boxes import Detections, ScoredBoxes, areas, in_parts
from mkframe.ops.maps import DenseMap, FeatureMap, Grid, Words
from mkframe.ops.pooling import Block, Norm
from mkframe.ops.view import View
from mkframe.pipeline.contracts.channels import Channel, DescriptorChannel, Descriptors
from mkframe.pipeline.contracts.convolutional import Convolutional
from mkframe.pipeline.contracts.datasets import DataSet
from mkframe.pipeline.contracts.hookspecs import hookimpl
from mkframe.pipeline.contracts.kernels import Kernel
from mkframe.pipeline.contracts.negatives import NegativeRule
from mkframe.pipeline.contracts.steps import (
    Arrow,
    Graph,
    Head,
    KeepsBest,
    Overlap,
    Proposer,
    Pyramid,
    Rescorer,
    StageClassifier,
    Tables,
)
from mkframe.pipeline.contracts.training import TrainingSet
from mkframe.runtime.statefile import State
from mkframe.training.classifier import Classifier
from mkframe.training.sklearn_classifier import SklearnClassifier
from mkframe.training.working_set import Fit, Regions

__all__ = [
    "WHOLE",
    "Array",
    "Arrow",
    "Block",
    "Census",
    "Channel",
    "Classifier",
    "Convolutional",
    "DataSet",
    "DenseMap",
    "DescriptorChannel",
    "Descriptors",
    "Detections",
    "FeatureMap",
    "Fit",
    "Floats",
    "Graph",
    "Grid",
    "Head",
    "Ints",
    "KeepsBest",
    "Kernel",
    "Mask",
    "MkframeError",
    "NegativeRule",
    "Norm",
    "Object",
    "Overlap",
    "Packed",
    "Pixels",
    "Proposer",
    "Pyramid",
    "Record",
    "Regions",
    "Rescorer",
    "ScoredBoxes",
    "SklearnClassifier",
    "Split",
    "StageClassifier",
    "State",
    "Tables",
    "Tiles",
    "TrainingSet",
    "View",
    "Words",
    "areas",
    "boxes_of",
    "hookimpl",
    "in_parts",
]
