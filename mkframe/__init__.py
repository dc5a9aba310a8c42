"""Multiple-kernel object detection. Plugins are written against `mkframe.api`."""

import importlib
from typing import TYPE_CHECKING, Any

from mkframe.errors import MkframeError

if TYPE_CHECKING:
    from mkframe.commands.ablate import Ablation, ablate
    from mkframe.commands.evaluate import evaluate
    from mkframe.commands.list_plugins import list_plugins
    from mkframe.commands.run import Run, run
    from mkframe.detection.model import Detection, Model, load

__all__ = [
    "Ablation",
    "Detection",
    "MkframeError",
    "Model",
    "Run",
    "ablate",
    "evaluate",
    "list_plugins",
    "load",
    "run",
]

# Each name is imported when it is first used, so that a command loads only what it needs.
_HOMES = {
    "Detection": "detection.model",
    "Model": "detection.model",
    "load": "detection.model",
    "evaluate": "commands.evaluate",
    "Ablation": "commands.ablate",
    "ablate": "commands.ablate",
    "Run": "commands.run",
    "run": "commands.run",
    "list_plugins": "commands.list_plugins",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'mkframe' has no attribute '{name}'")
    return getattr(importlib.import_module(f"mkframe.{_HOMES[name]}"), name)
