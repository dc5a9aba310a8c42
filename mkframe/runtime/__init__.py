"""Tasks: where they run, where their results are kept, and what they cost."""

from mkframe.runtime.cache import Cache, seeded_rng
from mkframe.runtime.compiled import load_loops
from mkframe.runtime.progress_bars import progress
from mkframe.runtime.spare_cores import in_threads
from mkframe.runtime.statefile import atomic_write

__all__ = [
    "Cache",
    "atomic_write",
    "in_threads",
    "load_loops",
    "progress",
    "seeded_rng",
]
