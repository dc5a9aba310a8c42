"""All that a plugin may use. The built-in plugins use nothing else."""

from mkframe.arrays import Array, Floats, Ints, Mask, Pixels, floats
from mkframe.compiled import load_loops
from mkframe.data.annotations import Object, Record, Split, boxes_of
from mkframe.data.boxes import Detections, ScoredBoxes, areas, contains, overlaps, ranking
from mkframe.data.images import is_image_name
from mkframe.errors import MkframeError, some, suggest
from mkframe.features.maps import DenseMap, FeatureMap, Grid, Words
from mkframe.features.pooling import Block, Integral, Norm, cell_edges, point_cells
from mkframe.features.view import View
from mkframe.features.vocabulary import Vocabulary
from mkframe.learning.mkl import learn_weights
from mkframe.learning.packing import TILE, Packed, Tiles
from mkframe.learning.psi_tables import PsiTable
from mkframe.learning.svm import Machine, SvmProblem
from mkframe.plugin.channels import Channel, DescriptorChannel, Descriptors
from mkframe.plugin.datasets import DataSet
from mkframe.plugin.hookspecs import hookimpl
from mkframe.plugin.kernels import Kernel
from mkframe.plugin.negatives import NegativeRule
from mkframe.plugin.steps import (
    Classifier,
    Fit,
    Overlap,
    Proposer,
    Pyramid,
    Regions,
    Rescorer,
    Tables,
    TrainingSet,
)
from mkframe.work.progress import progress
from mkframe.work.statefile import State, replacing
from mkframe.work.store import Store, random_for

__all__ = [
    "TILE",
    "Array",
    "Block",
    "Channel",
    "Classifier",
    "DataSet",
    "DenseMap",
    "DescriptorChannel",
    "Descriptors",
    "Detections",
    "FeatureMap",
    "Fit",
    "Floats",
    "Grid",
    "Integral",
    "Ints",
    "Kernel",
    "Machine",
    "Mask",
    "MkframeError",
    "NegativeRule",
    "Norm",
    "Object",
    "Overlap",
    "Packed",
    "Pixels",
    "Proposer",
    "PsiTable",
    "Pyramid",
    "Record",
    "Regions",
    "Rescorer",
    "ScoredBoxes",
    "Split",
    "State",
    "Store",
    "SvmProblem",
    "Tables",
    "Tiles",
    "TrainingSet",
    "View",
    "Vocabulary",
    "Words",
    "areas",
    "boxes_of",
    "cell_edges",
    "contains",
    "floats",
    "hookimpl",
    "is_image_name",
    "learn_weights",
    "load_loops",
    "overlaps",
    "point_cells",
    "progress",
    "random_for",
    "ranking",
    "replacing",
    "some",
    "suggest",
]
