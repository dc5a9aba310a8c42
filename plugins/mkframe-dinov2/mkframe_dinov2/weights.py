"""Where the networks' files come from. That belongs to the machine, so it is not an option."""

import functools
import os
from pathlib import Path
from typing import NamedTuple

import xxhash

from mkframe.api import MkframeError

WEIGHTS = "model.safetensors"
FILES = ("config.json", WEIGHTS)
_LONGEST_TIMEOUT = 86_400
"""In seconds. One of over 24 days, set to mean "never", overflows in the hub's HTTP client."""


class Weights(NamedTuple):
    file: Path
    digest: str


class HubModel(NamedTuple):
    name: str
    revision: str
    variable: str
    """The environment variable that may name a folder with its files."""

    def weights(self) -> Weights:
        return _weights(self, os.environ.get(self.variable))

    @property
    def remedy(self) -> str:
        files = " and ".join(FILES)
        return f"Put {files} of {self.name} in a folder, and name that in {self.variable}."


DINOV2 = HubModel(
    "facebook/dinov2-small", "ed25f3a31f01632728cabb09d1542f84ab7b0056", "MKFRAME_DINOV2"
)
RESNET18 = HubModel(
    "timm/resnet18.a1_in1k", "491b427b45c94c7fb0e78b5474cc919aff584bbf", "MKFRAME_RESNET18"
)


@functools.cache
def _weights(model: HubModel, named: str | None) -> Weights:
    folder = Path(named).expanduser() if named else _downloaded(model)
    if missing := [name for name in FILES if not (folder / name).is_file()]:
        raise MkframeError(f"{folder} has no {missing[0]}. {model.remedy}")
    return Weights(folder / WEIGHTS, xxhash.xxh3_128_hexdigest((folder / WEIGHTS).read_bytes()))


def _downloaded(model: HubModel) -> Path:
    """Once the files of a fixed revision are in the hub's cache, the hub is not asked again."""
    from huggingface_hub import constants, hf_hub_download

    constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, _LONGEST_TIMEOUT)
    try:
        files = [hf_hub_download(model.name, name, revision=model.revision) for name in FILES]
    except Exception as error:  # the hub's HTTP client has errors of its own, as for a proxy
        raise MkframeError(
            f"{model.name} cannot be fetched from the model hub ({type(error).__name__}). "
            f"{model.remedy} Or train without a network: --recipe default."
        ) from error
    return Path(files[0]).parent
