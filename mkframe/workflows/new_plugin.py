"""`mkframe new-plugin`: a package with one channel and its tests, to start from."""

import keyword
import os
import re
from pathlib import Path

from mkframe.errors import MkframeError
from mkframe.pipeline.contracts.channels import Channel
from mkframe.pipeline.contracts.registry import Registry

_FILES = {
    "pyproject.toml": "pyproject.toml",
    "README.md": "README.md",
    "{module}.py": "channel.py",
    "tests/test_{module}.py": "test_channel.py",
}


def new_plugin(name: str, folder: str | os.PathLike[str] | None = None) -> Path:
    """Write the package into a new `folder`, by default `mkframe-<name>`, and return that."""
    import jinja2

    short = re.sub(r"[_ ]", "-", name.lower()).removeprefix("mkframe-")
    if not re.fullmatch(r"[a-z][a-z0-9]*(-[a-z0-9]+)*", short) or len(short) > 60:
        raise MkframeError(
            f"'{name}' cannot name a plugin. Use letters, digits and hyphens, as in my-edges."
        )
    if short in ("builtins", "recipes", *(x.name for x in Registry().of_kind(Channel))):
        raise MkframeError(f"The name '{short}' is taken by what is installed. Choose another.")
    target = Path(folder or f"mkframe-{short}")
    if target.exists() and (target.is_file() or any(target.iterdir())):
        raise MkframeError(f"{target} exists already. Remove it, or choose another name.")
    title = short.title().replace("-", "")
    names = {
        "name": short,
        "module": f"mkframe_{short.replace('-', '_')}",
        "title": title + "Channel" * (keyword.iskeyword(title) or title in ("Grid", "Descriptors")),
    }
    loader = jinja2.PackageLoader(__package__, "plugin_template")
    templates = jinja2.Environment(loader=loader, keep_trailing_newline=True)
    for pattern, template in _FILES.items():
        path = target / pattern.format(**names)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(templates.get_template(f"{template}.jinja").render(names), "utf-8")
    return target
