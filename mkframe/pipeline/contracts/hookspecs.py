"""The hooks. Each only registers component classes, which recipes then call by name."""

from collections.abc import Iterable

import pluggy

from mkframe.pipeline.contracts.channels import Channel
from mkframe.pipeline.contracts.datasets import DataSet
from mkframe.pipeline.contracts.kernels import Kernel
from mkframe.pipeline.contracts.steps import Proposer, Rescorer, StageClassifier

hookspec = pluggy.HookspecMarker("mkframe")
hookimpl = pluggy.HookimplMarker("mkframe")
"""The decorator of a plugin's hooks, such as `mkframe_channels`."""


@hookspec
def mkframe_channels() -> Iterable[type[Channel]] | None:
    """Return feature channels."""


@hookspec
def mkframe_proposers() -> Iterable[type[Proposer]] | None:
    """Return proposers of candidate boxes."""


@hookspec
def mkframe_kernels() -> Iterable[type[Kernel]] | None:
    """Return kernels."""


@hookspec
def mkframe_classifiers() -> Iterable[type[StageClassifier]] | None:
    """Return stage classifiers."""


@hookspec
def mkframe_rescorers() -> Iterable[type[Rescorer]] | None:
    """Return rescorers."""


@hookspec
def mkframe_datasets() -> Iterable[type[DataSet]] | None:
    """Return data sets."""


KINDS = (Channel, Proposer, Kernel, StageClassifier, Rescorer, DataSet)
