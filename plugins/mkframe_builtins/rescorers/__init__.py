"""The built-in rescorers."""

from mkframe.api import Rescorer, hookimpl
from mkframe_builtins.rescorers.box_regression import BoxRegression
from mkframe_builtins.rescorers.calibration import Calibration
from mkframe_builtins.rescorers.joint_mkl import JointMkl
from mkframe_builtins.rescorers.suppression import Suppression, TunedSuppression


@hookimpl
def mkframe_rescorers() -> list[type[Rescorer]]:
    return [BoxRegression, Calibration, JointMkl, Suppression, TunedSuppression]
