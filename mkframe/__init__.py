"""Multiple-kernel object detection. Plugins are written against `mkframe.api`."""

import importlib
from typing import TYPE_CHECKING, Any

from mkframe.errors import MkframeError

if TYPE_CHECKING:
    from mkframe.app.servers import label, serve
    from mkframe.pipeline.model import Detection, Model, load
    from mkframe.workflows.ablate import Ablation, ablate
    from mkframe.workflows.cache import cache
    from mkframe.workflows.check_data import check_data
    from mkframe.workflows.convert import convert
    from mkframe.workflows.detect import detect
    from mkframe.workflows.evaluate import evaluate
    from mkframe.workflows.list_plugins import list_plugins
    from mkframe.workflows.new_plugin import new_plugin
    from mkframe.workflows.prelabel import prelabel
    from mkframe.workflows.rescore import rescore_apply, rescore_fit
    from mkframe.workflows.run import Run, run
    from mkframe.workflows.train import train

__all__ = [
    "Ablation",
    "Detection",
    "MkframeError",
    "Model",
    "Run",
    "ablate",
    "cache",
    "check_data",
    "convert",
    "detect",
    "evaluate",
    "label",
    "list_plugins",
    "load",
    "new_plugin",
    "prelabel",
    "rescore_apply",
    "rescore_fit",
    "run",
    "serve",
    "train",
]

# Each name is imported when it is first used, so that a command loads only what it needs.
_HOMES = {
    "Ablation": "workflows.ablate",
    "ablate": "workflows.ablate",
    "cache": "workflows.cache",
    "check_data": "workflows.check_data",
    "convert": "workflows.convert",
    "detect": "workflows.detect",
    "evaluate": "workflows.evaluate",
    "label": "app.servers",
    "list_plugins": "workflows.list_plugins",
    "new_plugin": "workflows.new_plugin",
    "prelabel": "workflows.prelabel",
    "rescore_apply": "workflows.rescore",
    "rescore_fit": "workflows.rescore",
    "Run": "workflows.run",
    "run": "workflows.run",
    "serve": "app.servers",
    "train": "workflows.train",
    "Detection": "pipeline.model",
    "Model": "pipeline.model",
    "load": "pipeline.model",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'mkframe' has no attribute '{name}'")
    return getattr(importlib.import_module(f"mkframe.{_HOMES[name]}"), name)
