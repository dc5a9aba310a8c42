"""Changes to a recipe's plain data: a child over its parent, and `--set` over both."""

import re
from typing import Any

from mkframe.data.yaml_text import parse_yaml
from mkframe.errors import MkframeError, did_you_mean
from mkframe.pipeline.contracts.component import INHERITED


def merged(old: Any, new: Any) -> Any:
    """Maps merge and all else is replaced. A swapped component is offered the old one's options."""
    if old == new:
        return new
    if isinstance(old, list) and isinstance(new, str | dict):
        return [new]
    if _name(old) is not None and _name(new) is not None:
        old, new = _as_map(old), _as_map(new)
        if old["use"] != new["use"]:
            offered = old.get(INHERITED, {}) | {
                key: value for key, value in old.items() if key not in ("use", INHERITED)
            }
            return new | {INHERITED: offered} if offered else _shortest(new)
        return _shortest(_merged_maps(old, new))
    if isinstance(new, dict) and old is not None:
        return _merged_maps(_as_map(old), new)
    return new


def with_setting(recipe: dict[str, Any], setting: str) -> dict[str, Any]:
    """The recipe after `key=value`, `key+=item` or `key-=item`, where the key is dotted.

    In a list, a part of the key is a number, a component's name, or `*` for every item.
    `stages=1` keeps that many of the stages.
    """
    parts = re.fullmatch(r"\s*([^=\s]+?)\s*([+-]?)=(.*)", setting, re.DOTALL)
    if parts is None:
        raise MkframeError(
            f"'{setting}' is not a setting. Write KEY=VALUE, as in classes=[car,cat]."
        )
    key, operator, text = parts.groups()
    value = parse_yaml(text, f"The value in '{setting}'")
    stages = recipe.get("stages")
    if (key, operator) == ("stages", "") and str(value).isdecimal() and isinstance(stages, list):
        if int(value) > len(stages):
            raise MkframeError(f"Cannot set '{setting}': the recipe has {len(stages)} stages.")
        value = stages[: int(value)]
    try:
        return _changed(recipe, key.split("."), operator, value)
    except ValueError as error:
        raise MkframeError(f"Cannot set '{setting}': {error}") from error


def _changed(node: Any, path: list[str], operator: str, value: Any) -> Any:
    if not path:
        return _list_changed(node, operator, value) if operator else merged(node, value)
    key, *rest = path
    if isinstance(node, list) and key == "*":
        return [_changed(item, rest, operator, value) for item in node]
    if isinstance(node, list):
        place = _place(node, key)
        return [*node[:place], _changed(node[place], rest, operator, value), *node[place + 1 :]]
    node = {} if node is None else _as_map(node)
    if key == "use" and not rest:
        return merged(node, {"use": value})
    old = node.get(key, node.get(INHERITED, {}).get(key))
    return node | {key: _changed(old, rest, operator, value)}


def _list_changed(items: Any, operator: str, value: Any) -> list[Any]:
    if not isinstance(items, list | None):
        raise ValueError(f"{operator}= needs a list, and this is '{items}'. Set it with = instead.")
    changed = list(items or [])
    for item in value if isinstance(value, list) else [value]:
        if operator == "+":
            changed.append(item)
        else:
            del changed[_place(changed, str(_name(item)), by_number=False)]
    return changed


def _place(items: list[Any], key: str, *, by_number: bool = True) -> int:
    names = [str(_name(item)) for item in items]
    if by_number and key.isdecimal() and int(key) < len(items):
        return int(key)
    if names.count(key) == 1:
        return names.index(key)
    numbers = [str(place) for place in range(len(items) * by_number)]
    valid = [name for name in names if names.count(name) == 1] + numbers
    raise ValueError(f"the list has no single item '{key}'. {did_you_mean(key, valid)}")


def _merged_maps(old: dict[str, Any], new: dict[str, Any]) -> dict[str, Any]:
    return old | {key: merged(old.get(key), value) for key, value in new.items()}


def _name(node: Any) -> str | None:
    name = node.get("use") if isinstance(node, dict) else node
    return name if isinstance(name, str) else None


def _as_map(node: Any) -> dict[str, Any]:
    return node if isinstance(node, dict) else {"use": node}


def _shortest(component: dict[str, Any]) -> Any:
    return component["use"] if len(component) == 1 else component
