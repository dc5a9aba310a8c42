"""The built-in kernels."""

from mkframe.api import Kernel, hookimpl
from mkframe_builtins.kernels.chi2 import Chi2, RbfChi2
from mkframe_builtins.kernels.dot_products import Hellinger, Linear, Rbf
from mkframe_builtins.kernels.intersection import Intersection


@hookimpl
def mkframe_kernels() -> list[type[Kernel]]:
    return [Chi2, RbfChi2, Hellinger, Linear, Rbf, Intersection]
