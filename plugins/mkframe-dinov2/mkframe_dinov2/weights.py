"""Where the network's files come from. That belongs to the machine, so it is not an option."""

import functools
import os
from pathlib import Path
from typing import NamedTuple

import xxhash

from mkframe.api import MkframeError

MODEL = "facebook/dinov2-small"
REVISION = "ed25f3a31f01632728cabb09d1542f84ab7b0056"
FILES = ("config.json", "model.safetensors")
_REMEDY = f"Put {' and '.join(FILES)} of {MODEL} in a folder, and name that in MKFRAME_DINOV2."


class Weights(NamedTuple):
    folder: Path
    digest: str


def weights() -> Weights:
    return _weights_in(os.environ.get("MKFRAME_DINOV2"))


@functools.cache
def _weights_in(named: str | None) -> Weights:
    folder = Path(named).expanduser() if named else _downloaded()
    if missing := [name for name in FILES if not (folder / name).is_file()]:
        raise MkframeError(f"{folder} has no {missing[0]}. {_REMEDY}")
    return Weights(folder, xxhash.xxh3_128_hexdigest((folder / FILES[1]).read_bytes()))


def _downloaded() -> Path:
    """Once the files of a fixed revision are in the hub's cache, the hub is not asked again."""
    from huggingface_hub import hf_hub_download

    try:
        files = [hf_hub_download(MODEL, name, revision=REVISION) for name in FILES]
    except OSError as error:
        raise MkframeError(f"{MODEL} cannot be fetched from the model hub. {_REMEDY}") from error
    return Path(files[0]).parent
