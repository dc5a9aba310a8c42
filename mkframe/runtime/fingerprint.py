"""The version of some code, for keys: a digest of its source and of the source that it imports."""

import ast
import functools
import importlib.util
import sys
from collections.abc import Iterator
from pathlib import Path

from mkframe.runtime.cache import key_of


@functools.cache
def source_digest(module: str) -> str:
    """A digest of a module and of all that it imports from its own package.

    Layout and comments do not count. Being cached, it goes on describing the code that this
    process runs when the files are edited later.
    """
    package = module.partition(".")[0]
    top = Path(sys.modules[package].__file__ or "")
    if top.name != "__init__.py":
        return key_of(ast.dump(ast.parse(top.read_bytes())))
    root = top.parent.parent
    # The recorded names are free of the folder, so that a copy of the code has the same digest.
    sources: dict[str, str] = {}
    pending = [module]
    while pending:
        name = pending.pop()
        path = _source_file(root, name)
        if name in sources or name.partition(".")[0] != package or path is None:
            continue
        tree = ast.parse(path.read_bytes())
        loops = path.with_name(f"_{path.stem}.pyx")
        sources[name] = ast.dump(tree) + (loops.read_text("utf-8") if loops.exists() else "")
        pending.extend(_imports(tree, path.parent.relative_to(root).parts))
    return key_of(sources)


def package_digest(package: str) -> str:
    """A digest of the text of all of an installed package's source, without importing it."""
    spec = importlib.util.find_spec(package)
    if spec is None or spec.origin is None:
        return ""
    top = Path(spec.origin)
    files = sorted(top.parent.rglob("*.py*")) if top.name == "__init__.py" else [top]
    return key_of([file.read_text("utf-8") for file in files if file.suffix in (".py", ".pyx")])


def _source_file(root: Path, module: str) -> Path | None:
    stem = root.joinpath(*module.split("."))
    return next((p for p in (stem.with_suffix(".py"), stem / "__init__.py") if p.exists()), None)


def _imports(tree: ast.AST, package: tuple[str, ...]) -> Iterator[str]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            parents = package[: len(package) - node.level + 1] if node.level else ()
            base = ".".join([*parents, *filter(None, [node.module])])
            yield base
            yield from (f"{base}.{alias.name}" for alias in node.names)
