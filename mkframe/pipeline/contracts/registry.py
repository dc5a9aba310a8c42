"""Finds the plugins, and their components by name."""

import functools
import importlib.metadata
import importlib.util
import inspect
import os
import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType

import pluggy

from mkframe.errors import MkframeError, did_you_mean
from mkframe.pipeline.contracts import hookspecs
from mkframe.pipeline.contracts.component import Component
from mkframe.runtime.cache import key_of

type PluginFiles = Iterable[str | os.PathLike[str]]


@dataclass(frozen=True)
class Registered:
    component: type[Component]
    plugin: str


class Registry:
    """The components of all installed plugins, and of the given local files."""

    def __init__(self, files: PluginFiles = ()) -> None:
        self.registered: list[Registered] = []
        self.broken: dict[str, str] = {}
        """Why each plugin that failed did."""
        for entry in importlib.metadata.entry_points(group="mkframe"):
            self._add(entry.name, entry.load)
        for file in dict.fromkeys(Path(file).resolve() for file in files):
            self._add(str(file), functools.partial(_import_file, file))
            if str(file) in self.broken:  # it was asked for by name, so it may not fail quietly
                raise MkframeError(f"The plugin {file} is broken: {self.broken[str(file)]}")
        self.registered.sort(key=lambda item: (item.component.name, item.plugin))

    def of_kind[C: Component](self, kind: type[C]) -> list[type[C]]:
        return [item.component for item in self.registered if issubclass(item.component, kind)]

    def find[C: Component](self, kind: type[C], name: str) -> type[C]:
        found = [component for component in self.of_kind(kind) if component.name == name]
        if len(found) == 1:
            return found[0]
        if found:
            plugins = [item.plugin for item in self.registered if item.component in found]
            raise MkframeError(
                f"The name '{name}' is claimed by {' and by '.join(plugins)}. "
                "Remove one plugin, or rename its component."
            )
        broken = "".join(f" The plugin {p} is broken: {why}." for p, why in self.broken.items())
        names = [component.name for component in self.of_kind(kind)]
        raise MkframeError(
            f"No plugin has a {kind.kind} '{name}'. {did_you_mean(name, names)}{broken}"
        )

    def _add(self, plugin: str, load: Callable[[], object]) -> None:
        try:
            self.registered += [Registered(component, plugin) for component in _components(load())]
        except Exception as error:  # whatever a stranger's code raises stops only that plugin
            self.broken[plugin] = f"{type(error).__name__}: {error}"


def _components(plugin: object) -> list[type[Component]]:
    # A manager for each plugin, so that one's failure cannot touch another.
    manager = pluggy.PluginManager("mkframe")
    manager.add_hookspecs(hookspecs)
    manager.register(plugin)
    manager.check_pending()
    components: list[type[Component]] = []
    for kind in hookspecs.KINDS:
        for returned in getattr(manager.hook, f"mkframe_{kind.kind}s")():
            for component in returned:
                if not (inspect.isclass(component) and issubclass(component, kind)):
                    raise TypeError(f"{component!r} is not a subclass of {kind.__name__}")
                missing = sorted(component.__abstractmethods__)
                if missing or not hasattr(component, "name"):
                    raise TypeError(f"{component.__name__} lacks {', '.join(missing) or 'a name'}")
                components.append(component)
    return components


def _import_file(file: Path) -> ModuleType:
    import cloudpickle

    spec = importlib.util.spec_from_file_location(f"plugin_{key_of(file.read_text('utf-8'))}", file)
    if spec is None or spec.loader is None:
        raise ImportError("it is not a .py file")
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    cloudpickle.register_pickle_by_value(module)  # workers cannot import it by name
    return module
