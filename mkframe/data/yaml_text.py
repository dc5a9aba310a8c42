"""YAML as recipes and data sets need it: plain data within limits, whose scalars stay text.

The option that receives a value converts it. So a class may be called `no` or `007`, and `1e-4`
is a number, both of which YAML 1.1 gets wrong.
"""

from typing import Any

import yaml

from mkframe.errors import MkframeError

MAX_BYTES = 100_000
MAX_DEPTH = 20
MAX_VALUES = 50_000


class _ShallowLoader(yaml.SafeLoader):
    """The scanner's time for a token grows with the brackets that are open."""

    def fetch_flow_collection_start(self, TokenClass: Any) -> None:
        if self.flow_level > MAX_DEPTH:
            raise RecursionError
        super().fetch_flow_collection_start(TokenClass)


def parse_yaml(content: str | bytes, origin: str) -> Any:
    """Plain data from YAML, within limits on size and depth. Errors name `origin`."""
    if len(content) > MAX_BYTES:
        raise MkframeError(f"{origin} is larger than {MAX_BYTES:,} bytes, the limit for YAML.")
    try:
        root = yaml.compose(content, _ShallowLoader)
        return None if root is None else _plain(root, 0, [MAX_VALUES])
    except RecursionError as error:
        raise MkframeError(f"{origin} is nested more than {MAX_DEPTH} deep.") from error
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise MkframeError(f"{origin}{line} is not valid YAML: {error.problem}.") from error
    except yaml.YAMLError as error:
        raise MkframeError(f"{origin} is not text in UTF-8. Save it as that.") from error


def _plain(node: yaml.Node, depth: int, allowance: list[int]) -> Any:
    allowance[0] -= 1
    if depth > MAX_DEPTH or allowance[0] < 0:
        raise _problem(node, f"it expands past {MAX_DEPTH} levels or {MAX_VALUES:,} values")
    if isinstance(node, yaml.ScalarNode):
        return None if node.tag.endswith(":null") else node.value
    if isinstance(node, yaml.SequenceNode):
        return [_plain(item, depth + 1, allowance) for item in node.value]
    merged: dict[str, Any] = {}
    own: dict[str, Any] = {}
    for key, item in node.value:
        value = _plain(item, depth + 1, allowance)
        if not isinstance(key, yaml.ScalarNode):
            raise _problem(key, "a key must be a word")
        if key.tag.endswith(":merge") and isinstance(value, dict):
            merged |= value
        elif key.value in own:
            raise _problem(key, f"'{key.value}' is given twice")
        else:
            own[key.value] = value
    return merged | own


def _problem(node: yaml.Node, problem: str) -> yaml.MarkedYAMLError:
    return yaml.MarkedYAMLError(problem=problem, problem_mark=node.start_mark)
