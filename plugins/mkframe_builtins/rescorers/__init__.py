"""The built-in rescorers."""

from mkframe.api import Rescorer, hookimpl
from mkframe_builtins.rescorers.suppression import Suppression


@hookimpl
def mkframe_rescorers() -> list[type[Rescorer]]:
    return [Suppression]
