"""The built-in classifiers."""

from mkframe.api import Classifier, hookimpl
from mkframe_builtins.classifiers.svm import MklSvm, Svm


@hookimpl
def mkframe_classifiers() -> list[type[Classifier]]:
    return [MklSvm, Svm]
