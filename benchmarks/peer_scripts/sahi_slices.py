"""SAHI's sliced prediction with an mkframe model: MODEL IMAGE SLICE_SIDE MIN_SCORE."""

import json
import sys
import time

sys.modules["torch"] = None  # it needs none here, and importing it would count as its time

from sahi.models.base import DetectionModel  # noqa: E402
from sahi.predict import get_sliced_prediction  # noqa: E402
from sahi.prediction import ObjectPrediction  # noqa: E402
from sahi.utils.compatibility import fix_full_shape_list, fix_shift_amount_list  # noqa: E402

import mkframe  # noqa: E402
from mkframe.runtime.threads import one_thread  # noqa: E402


class Mkframe(DetectionModel):
    def load_model(self):
        self.model = mkframe.load(self.model_path)

    def set_device(self, device=None):
        self.device = "cpu"

    def perform_inference(self, image):
        is_slice = max(image.shape) <= side
        scale = "native" if is_slice else "fit"
        self._original_predictions = self.model.detect(
            image, self.confidence_threshold, scale=scale
        )

    def _create_object_prediction_list_from_original_predictions(
        self, shift_amount_list=None, full_shape_list=None
    ):
        self._object_prediction_list_per_image = [
            [
                ObjectPrediction(
                    list(box),
                    self.model.classes.index(label),
                    label,
                    score=score,
                    shift_amount=fix_shift_amount_list(shift_amount_list)[0],
                    full_shape=fix_full_shape_list(full_shape_list)[0],
                )
                for label, score, box in self._original_predictions
            ]
        ]


folder, image, side, least = sys.argv[1], sys.argv[2], int(sys.argv[3]), float(sys.argv[4])
model = Mkframe(model_path=folder, confidence_threshold=least)
wall, processor = time.perf_counter(), time.process_time()
with one_thread():
    result = get_sliced_prediction(image, model, side, side, verbose=0)
spent = {"wall": time.perf_counter() - wall, "processor": time.process_time() - processor}
found = [
    (x.category.name, float(x.score.value), list(map(float, x.bbox.to_xyxy())))
    for x in result.object_prediction_list
]
print(json.dumps(spent | {"found": found}))
