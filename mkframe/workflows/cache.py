"""`mkframe cache`: the size of the store, and pruning it."""

from pathlib import Path
from typing import NamedTuple

from mkframe.errors import MkframeError
from mkframe.runtime.cache import Cache
from mkframe.runtime.pruning import GB, bound, items, prune


class CacheSize(NamedTuple):
    folder: Path
    entries: int
    gigabytes: float
    bound: float
    """In GB too."""


def cache(prune_to: float | None = None) -> CacheSize:
    """The cache's size, after removing what was used longest ago until `prune_to` GB are left."""
    store = Cache.default()
    if prune_to is not None and not prune(store, prune_to * GB):
        raise MkframeError(f"A run is using {store.folder}. Prune it when that has ended.")
    found = items(store)
    return CacheSize(store.folder, len(found), sum(x.size for x in found) / GB, bound() / GB)
