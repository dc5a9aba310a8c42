"""The built-in proposers."""

from mkframe.api import Proposer, hookimpl
from mkframe_builtins.proposers.jumping_window import JumpingWindow


@hookimpl
def mkframe_proposers() -> list[type[Proposer]]:
    return [JumpingWindow]
