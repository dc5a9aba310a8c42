"""The frozen network. PyTorch is imported only when an image is described."""

import functools
from pathlib import Path
from typing import Any

from mkframe.api import Floats, Pixels, floats

PATCH = 14
_MEAN, _SPREAD = floats([0.485, 0.456, 0.406]) * 255, floats([0.229, 0.224, 0.225]) * 255


def patch_tokens(image: Pixels, folder: Path, *, half: bool) -> Floats:
    """(rows, columns, length): the last layer's tokens, for an image of whole patches."""
    import torch

    network = _load(folder)
    pixels = torch.from_numpy(floats(((image - _MEAN) / _SPREAD).transpose(2, 0, 1)[None]))
    device = network.device.type
    rounding = torch.autocast(device, torch.bfloat16, enabled=half and has_bfloat16(device))
    with torch.inference_mode(), rounding:
        tokens = network(pixels.to(device)).last_hidden_state[0, 1:]
    return tokens.float().cpu().numpy().reshape(len(image) // PATCH, image.shape[1] // PATCH, -1)


def has_bfloat16(device: str) -> bool:
    """Without instructions for it, it is slower than float32."""
    import torch

    if device == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return any(map(torch.cpu.get_capabilities().get, ("avx512_bf16", "amx_bf16")))


@functools.cache
def _load(folder: Path) -> Any:
    import torch
    import transformers

    transformers.logging.disable_progress_bar()
    # This class and safetensors, so that a folder can bring neither code nor a pickle.
    network = transformers.Dinov2Model.from_pretrained(folder, use_safetensors=True)
    return network.to("cuda" if torch.cuda.is_available() else "cpu").eval()
