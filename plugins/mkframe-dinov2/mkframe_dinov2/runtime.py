"""OpenVINO, which runs the frozen networks on a processor. It is imported when first needed."""

import functools
import sys
import threading
from collections.abc import Sequence
from typing import Any

from mkframe.api import Floats, Pixels
from mkframe.ops import as_float32

_MEAN, _DEVIATION = as_float32([0.485, 0.456, 0.406]), as_float32([0.229, 0.224, 0.225])
_CONVERTER = "openvino.tools.ovc"
_IMPORT_LOCK = threading.Lock()


def normalised(image: Pixels) -> Floats:
    """The image as networks that were trained on ImageNet take it."""
    return (image - 255 * _MEAN) / (255 * _DEVIATION)


@functools.cache
def openvino() -> Any:
    """The package without its model converter, which reports each import to an analytics server."""
    with _IMPORT_LOCK:
        sys.modules.setdefault(_CONVERTER, None)  # type: ignore[arg-type]
        try:
            import openvino.opset14
        finally:
            if sys.modules[_CONVERTER] is None:
                del sys.modules[_CONVERTER]
    return openvino


class Compiled:
    """A graph that runs on one core. Several threads may call it at once."""

    def __init__(self, outputs: Sequence[Any], inputs: Sequence[Any], *, half: bool) -> None:
        core = openvino().Core()
        # Without instructions for it, bfloat16 is slower than float32.
        half = half and "BF16" in core.get_property("CPU", "OPTIMIZATION_CAPABILITIES")
        settings = {
            "INFERENCE_PRECISION_HINT": "bf16" if half else "f32",
            "INFERENCE_NUM_THREADS": 1,
            "ENABLE_CPU_PINNING": False,  # all workers would be pinned to the first core
        }
        self._model = core.compile_model(openvino().Model(outputs, inputs), "CPU", settings)
        self._thread = threading.local()

    def __call__(self, *inputs: Floats) -> tuple[Floats, ...]:
        if not hasattr(self._thread, "request"):
            self._thread.request = self._model.create_infer_request()
        return self._thread.request.infer([as_float32(x) for x in inputs]).to_tuple()
