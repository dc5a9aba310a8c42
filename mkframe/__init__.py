"""Multiple-kernel object detection. Plugins are written against `mkframe.api`."""

import importlib
from typing import TYPE_CHECKING, Any

from mkframe.errors import MkframeError

if TYPE_CHECKING:
    from mkframe.commands.ablate import Ablation, ablate
    from mkframe.commands.cache import cache
    from mkframe.commands.check_data import check_data
    from mkframe.commands.detect import detect
    from mkframe.commands.evaluate import evaluate
    from mkframe.commands.list_plugins import list_plugins
    from mkframe.commands.new_plugin import new_plugin
    from mkframe.commands.rescore import rescore_apply, rescore_fit
    from mkframe.commands.run import Run, run
    from mkframe.commands.train import train
    from mkframe.detection.model import Detection, Model, load

__all__ = [
    "Ablation",
    "Detection",
    "MkframeError",
    "Model",
    "Run",
    "ablate",
    "cache",
    "check_data",
    "detect",
    "evaluate",
    "list_plugins",
    "load",
    "new_plugin",
    "rescore_apply",
    "rescore_fit",
    "run",
    "train",
]

# Each name is imported when it is first used, so that a command loads only what it needs.
_HOMES = {
    "Ablation": "commands.ablate",
    "ablate": "commands.ablate",
    "cache": "commands.cache",
    "check_data": "commands.check_data",
    "detect": "commands.detect",
    "evaluate": "commands.evaluate",
    "list_plugins": "commands.list_plugins",
    "new_plugin": "commands.new_plugin",
    "rescore_apply": "commands.rescore",
    "rescore_fit": "commands.rescore",
    "Run": "commands.run",
    "run": "commands.run",
    "train": "commands.train",
    "Detection": "detection.model",
    "Model": "detection.model",
    "load": "detection.model",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'mkframe' has no attribute '{name}'")
    return getattr(importlib.import_module(f"mkframe.{_HOMES[name]}"), name)
