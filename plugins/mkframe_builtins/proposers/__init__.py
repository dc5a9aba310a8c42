"""The built-in proposers."""

from mkframe.api import Proposer, hookimpl
from mkframe_builtins.proposers.jumping_window import JumpingWindow
from mkframe_builtins.proposers.sliding_window import FixedAspectWindow, SlidingWindow


@hookimpl
def mkframe_proposers() -> list[type[Proposer]]:
    return [JumpingWindow, SlidingWindow, FixedAspectWindow]
