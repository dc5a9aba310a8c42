"""The built-in classifiers."""

from mkframe.api import StageClassifier, hookimpl
from mkframe_builtins.classifiers.region_network import RegionNetwork
from mkframe_builtins.classifiers.svm import MklSvm, Svm


@hookimpl
def mkframe_classifiers() -> list[type[StageClassifier]]:
    return [MklSvm, RegionNetwork, Svm]
