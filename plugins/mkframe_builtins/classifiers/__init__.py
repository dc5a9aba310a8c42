"""The built-in classifiers."""

from mkframe.api import StageClassifier, hookimpl
from mkframe_builtins.classifiers.box_head import BoxHead
from mkframe_builtins.classifiers.refining_head import RefiningHead
from mkframe_builtins.classifiers.region_network import RegionNetwork
from mkframe_builtins.classifiers.svm import MklSvm, Svm


@hookimpl
def mkframe_classifiers() -> list[type[StageClassifier]]:
    return [BoxHead, MklSvm, RefiningHead, RegionNetwork, Svm]
