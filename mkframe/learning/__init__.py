"""Support vector machines over several kernels, and their compact forms."""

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
    "jitter_boxes",
    "learn_kernel_weights",
    "train_mlp",
]
