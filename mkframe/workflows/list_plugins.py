"""`mkframe list-plugins`: the components, as their declarations describe them."""

import ast
import functools
import inspect
import itertools
from pathlib import Path
from typing import Any

from pydantic_core import to_jsonable_python

from mkframe.pipeline.contracts.component import Component
from mkframe.pipeline.contracts.hookspecs import KINDS
from mkframe.pipeline.contracts.registry import PluginFiles, Registered, Registry


def list_plugins(plugins: PluginFiles = ()) -> dict[str, Any]:
    """Every component with its options, and every broken plugin with the reason, as plain data."""
    registry = Registry(plugins)
    components = [
        _describe(item)
        for kind in KINDS
        for item in registry.registered
        if issubclass(item.component, kind)
    ]
    return {"components": components, "broken": registry.broken}


def _describe(item: Registered) -> dict[str, Any]:
    # A subclass that only changes an option's default keeps its parent's words for it.
    texts: dict[str, str] = {}
    for base in reversed(item.component.__mro__):
        if issubclass(base, Component):
            texts |= _option_texts(inspect.getfile(base)).get(base.__name__, {})
    options = {
        name: {
            "default": None
            if field.is_required()
            else to_jsonable_python(field.get_default(call_default_factory=True)),
            "description": " ".join((field.description or texts.get(name, "")).split()),
        }
        for name, field in item.component.model_fields.items()
    }
    return {
        "name": item.component.name,
        "kind": item.component.kind,
        "plugin": item.plugin,
        "summary": inspect.cleandoc(item.component.__doc__ or "").partition("\n")[0],
        "options": options,
    }


@functools.cache
def _option_texts(file: str) -> dict[str, dict[str, str]]:
    """By class, the text under each field. pydantic can read it too, but slows every import."""
    texts: dict[str, dict[str, str]] = {}
    for node in ast.parse(Path(file).read_bytes()).body:
        if isinstance(node, ast.ClassDef):
            for pair in itertools.pairwise(node.body):
                match pair:
                    case ast.AnnAssign(ast.Name(name)), ast.Expr(ast.Constant(str(text))):
                        texts.setdefault(node.name, {})[name] = text
    return texts
