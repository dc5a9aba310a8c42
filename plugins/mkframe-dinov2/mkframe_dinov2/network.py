"""The frozen network. PyTorch is imported only when an image is described."""

import functools
from pathlib import Path
from typing import Any

from mkframe.api import Floats, Pixels
from mkframe.ops import as_float32

PATCH = 14
_MEAN, _SPREAD = as_float32([0.485, 0.456, 0.406]) * 255, as_float32([0.229, 0.224, 0.225]) * 255


def patch_tokens(image: Pixels, folder: Path, *, half: bool) -> Floats:
    """(rows, columns, length): the last layer's tokens, for an image of whole patches."""
    import torch

    device = "cuda" if torch.cuda.is_available() else "cpu"
    half = half and has_bfloat16(device)
    network = _load(folder, device, by_head=half and device == "cpu")
    pixels = torch.from_numpy(as_float32(((image - _MEAN) / _SPREAD).transpose(2, 0, 1)[None]))
    with torch.inference_mode(), torch.autocast(device, torch.bfloat16, enabled=half):
        tokens = network(pixels.to(device)).last_hidden_state[0, 1:]
    return tokens.float().cpu().numpy().reshape(len(image) // PATCH, image.shape[1] // PATCH, -1)


def has_bfloat16(device: str) -> bool:
    """Without instructions for it, it is slower than float32."""
    import torch

    if device == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return any(map(torch.cpu.get_capabilities().get, ("avx512_bf16", "amx_bf16")))


@functools.cache
def _load(folder: Path, device: str, *, by_head: bool) -> Any:
    import torch
    import transformers

    transformers.logging.disable_progress_bar()
    transformers.AttentionInterface.register("by_head", _attention_by_head)
    # This class and safetensors, so that a folder can bring neither code nor a pickle.
    network = transformers.Dinov2Model.from_pretrained(
        folder,
        use_safetensors=True,
        dtype=torch.float32,
        attn_implementation="by_head" if by_head else "sdpa",
    )
    return network.to(device).eval()


def _attention_by_head(
    module: Any, queries: Any, keys: Any, values: Any, mask: None, scaling: float, **unused: Any
) -> tuple[Any, None]:
    """In bfloat16 on a processor, plain products are twice as fast as PyTorch's fused attention.

    The inputs are (1, heads, tokens, length). One head's weights at a time stay in the cache.
    """
    import torch

    heads = zip(queries[0] * scaling, keys[0], values[0], strict=True)
    mixed = [(query @ key.T).softmax(dim=1) @ value for query, key, value in heads]
    return torch.stack(mixed, dim=1)[None], None
