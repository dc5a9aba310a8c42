"""The built-in proposers."""

from mkframe.api import Proposer, hookimpl
from mkframe_builtins.proposers.anchor_boxes import AnchorBoxes
from mkframe_builtins.proposers.dense_head import DenseHead
from mkframe_builtins.proposers.jumping_window import JumpingWindow
from mkframe_builtins.proposers.sliding_window import FixedAspectWindow, SlidingWindow
from mkframe_builtins.proposers.subwindow_search import SubwindowSearch


@hookimpl
def mkframe_proposers() -> list[type[Proposer]]:
    return [
        AnchorBoxes,
        DenseHead,
        FixedAspectWindow,
        JumpingWindow,
        SlidingWindow,
        SubwindowSearch,
    ]
