"""DINOv2 on a CUDA GPU, through PyTorch and Transformers, where those are installed."""

import ctypes.util
import functools
import importlib.util
from pathlib import Path
from typing import Any

from mkframe.api import Floats, Pixels
from mkframe.ops import as_float32
from mkframe_dinov2.runtime import normalised
from mkframe_dinov2.vit import PATCH


@functools.cache
def is_available() -> bool:
    """PyTorch takes seconds to import, so it is asked only if there is a CUDA driver."""
    if not all(map(importlib.util.find_spec, ("torch", "transformers"))):
        return False
    if not any(map(ctypes.util.find_library, ("cuda", "nvcuda"))):
        return False
    import torch

    return torch.cuda.is_available()


def patch_tokens(
    image: Pixels, file: Path, layers: tuple[int, ...], *, half: bool, device: str = "cuda"
) -> Floats:
    """As `vit.patch_tokens`."""
    import torch

    half = half and (device == "cpu" or torch.cuda.is_bf16_supported(including_emulation=False))
    network = _load(file.parent, device)
    pixels = torch.from_numpy(as_float32(normalised(image).transpose(2, 0, 1)[None]))
    with torch.inference_mode(), torch.autocast(device, torch.bfloat16, enabled=half):
        states = network(pixels.to(device), output_hidden_states=True).hidden_states
        tokens = torch.cat([network.layernorm(states[x])[0, 1:] for x in sorted(layers)], dim=1)
    return tokens.float().cpu().numpy().reshape(len(image) // PATCH, image.shape[1] // PATCH, -1)


@functools.cache
def _load(folder: Path, device: str) -> Any:
    import torch
    import transformers

    transformers.logging.disable_progress_bar()
    # This class and safetensors, so that a folder can bring neither code nor a pickle.
    network = transformers.Dinov2Model.from_pretrained(
        folder, use_safetensors=True, dtype=torch.float32
    )
    return network.to(device).eval()
