"""The public toolbox for learning: SVMs, MKL, an MLP and hard-negative mining."""

from mkframe.learning.autograd import Tensor, concatenate, sigmoid, softmax
from mkframe.learning.hard_negatives import fit_with_mining, may_be_negative
from mkframe.learning.image_pool import Labelled, Pool, examples, pools
from mkframe.learning.layers import Layers
from mkframe.learning.mkl import learn_kernel_weights
from mkframe.learning.network import Network, train_mlp
from mkframe.learning.optimizer import train_network
from mkframe.learning.packing import TILE
from mkframe.learning.partial_labels import completed, likely_score
from mkframe.learning.psi_tables import PsiTable
from mkframe.learning.samples import Samples, jitter_boxes, random_boxes
from mkframe.learning.svm import Machine, SvmProblem

__all__ = [
    "TILE",
    "Labelled",
    "Layers",
    "Machine",
    "Network",
    "Pool",
    "PsiTable",
    "Samples",
    "SvmProblem",
    "Tensor",
    "completed",
    "concatenate",
    "examples",
    "fit_with_mining",
    "jitter_boxes",
    "learn_kernel_weights",
    "likely_score",
    "may_be_negative",
    "pools",
    "random_boxes",
    "sigmoid",
    "softmax",
    "train_mlp",
    "train_network",
]
