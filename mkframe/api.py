"""All that a plugin may use. The built-in plugins use nothing else."""

from mkframe.arrays import Array, Floats, Ints, Mask, Pixels, floats
from mkframe.compiled import load_loops
from mkframe.data.annotations import WHOLE, Object, Record, Split, boxes_of
from mkframe.data.boxes import Detections, ScoredBoxes, areas, contains, in_parts, overlaps, ranking
from mkframe.data.census import Census
from mkframe.data.csv_text import CsvHeader, with_point
from mkframe.data.files import LARGE_FILE, read_bytes, read_text
from mkframe.data.images import IMAGE_SUFFIXES, image_size
from mkframe.data.offsets import moved, offsets_to, widened
from mkframe.data.yaml_text import parse_yaml
from mkframe.errors import MkframeError, some, suggest
from mkframe.evaluation.average_precision import average_precision, curve
from mkframe.evaluation.matching import Matches, by_class, match_all
from mkframe.evaluation.operating_point import f_scores
from mkframe.features.maps import DenseMap, FeatureMap, Grid, Words
from mkframe.features.pooling import Block, Integral, Norm, cell_edges, point_cells
from mkframe.features.view import View
from mkframe.features.vocabulary import Vocabulary
from mkframe.learning.mkl import learn_weights
from mkframe.learning.network import Network, train_network
from mkframe.learning.packing import TILE, Packed, Tiles
from mkframe.learning.psi_tables import PsiTable
from mkframe.learning.samples import Samples, jittered
from mkframe.learning.svm import Machine, SvmProblem
from mkframe.plugin.channels import Channel, DescriptorChannel, Descriptors
from mkframe.plugin.datasets import DataSet
from mkframe.plugin.hookspecs import hookimpl
from mkframe.plugin.kernels import Kernel
from mkframe.plugin.negatives import NegativeRule
from mkframe.plugin.steps import (
    Arrow,
    Classifier,
    Fit,
    Graph,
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
    "IMAGE_SUFFIXES",
    "LARGE_FILE",
    "TILE",
    "WHOLE",
    "Array",
    "Arrow",
    "Block",
    "Census",
    "Channel",
    "Classifier",
    "CsvHeader",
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
    "Integral",
    "Ints",
    "Kernel",
    "Machine",
    "Mask",
    "Matches",
    "MkframeError",
    "NegativeRule",
    "Network",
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
    "Samples",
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
    "average_precision",
    "boxes_of",
    "by_class",
    "cell_edges",
    "contains",
    "curve",
    "f_scores",
    "floats",
    "hookimpl",
    "image_size",
    "in_parts",
    "jittered",
    "learn_weights",
    "load_loops",
    "match_all",
    "moved",
    "offsets_to",
    "overlaps",
    "parse_yaml",
    "point_cells",
    "progress",
    "random_for",
    "ranking",
    "read_bytes",
    "read_text",
    "replacing",
    "some",
    "suggest",
    "train_network",
    "widened",
    "with_point",
]
