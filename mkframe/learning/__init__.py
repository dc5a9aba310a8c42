"""The public toolbox for learning: SVMs, MKL, an MLP and hard-negative mining."""

from mkframe.learning.hard_negatives import fit_with_mining, may_be_negative
from mkframe.learning.mkl import learn_kernel_weights
from mkframe.learning.network import Network, train_mlp
from mkframe.learning.packing import TILE
from mkframe.learning.psi_tables import PsiTable
from mkframe.learning.samples import Samples, jitter_boxes
from mkframe.learning.svm import Machine, SvmProblem

__all__ = [
    "TILE",
    "Machine",
    "Network",
    "PsiTable",
    "Samples",
    "SvmProblem",
    "fit_with_mining",
    "jitter_boxes",
    "learn_kernel_weights",
    "may_be_negative",
    "train_mlp",
]
