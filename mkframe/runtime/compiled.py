"""Picks the build of a Cython module that suits this processor."""

import functools
import importlib
import importlib.util
import os
from typing import Any

import numpy as np

from mkframe.errors import MkframeError, did_you_mean

# NumPy's names for the processor levels, since and before its version 2.4.
_LEVELS = {"avx512": {"X86_V4", "AVX512_SKX"}, "avx2": {"X86_V3", "AVX2"}}


@functools.cache
def instruction_sets() -> tuple[str, ...]:
    """The builds that this processor can run, fastest first."""
    simd = np.show_config(mode="dicts")["SIMD Extensions"]
    present = {*simd.get("baseline", ()), *simd.get("found", ())}
    usable = [name for name, levels in _LEVELS.items() if levels & present]
    built = [name for name in usable if importlib.util.find_spec(f"mkframe.ops._boxes_{name}")]
    return (*built, "baseline")


def instruction_set() -> str:
    """The build in use: the fastest, unless `MKFRAME_ISA` names another."""
    name = os.environ.get("MKFRAME_ISA") or instruction_sets()[0]
    if name not in instruction_sets():
        raise MkframeError(
            f"MKFRAME_ISA={name} cannot run here. {did_you_mean(name, instruction_sets())}"
        )
    return name


def load_loops(module: str) -> Any:
    """The compiled loops of `package.name`, whose source is `package/_name.pyx`."""
    package, _, name = module.rpartition(".")
    try:
        return importlib.import_module(f"{package}._{name}_{instruction_set()}")
    except ModuleNotFoundError as error:
        raise MkframeError(
            f"{module} was imported from source that is not compiled. Install it with "
            "`pip install -e .`, or start Python outside the checkout."
        ) from error
