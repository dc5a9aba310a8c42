"""YOLO11n on one core, from random weights: part of an epoch, and detection in ONNX Runtime.

The argument is a JSON file with a data set's `images` and each one's rows of YOLO `labels`.
"""

import json
import os
import sys
import time
from pathlib import Path

file = Path(sys.argv[1])
os.environ |= {"YOLO_OFFLINE": "1", "YOLO_CONFIG_DIR": str(file.parent), "YOLO_AUTOINSTALL": "0"}
os.chdir(file.parent)

import numpy as np  # noqa: E402
import onnxruntime  # noqa: E402
import torch  # noqa: E402
import ultralytics.data.utils  # noqa: E402


class Enough(Exception):
    pass


def batch_ends(trainer):
    ends.append(time.process_time())
    torch.set_num_threads(1)
    if len(ends) == 3:
        raise Enough


data, ends = json.loads(file.read_text()), []
for folder in ("images", "labels"):
    Path(folder).mkdir()
for number, (image, rows) in enumerate(zip(data["images"], data["labels"], strict=True)):
    Path("images", f"{number}{Path(image).suffix}").symlink_to(image)
    Path("labels", f"{number}.txt").write_text("\n".join(" ".join(map(str, x)) for x in rows))
splits = {"path": str(file.parent), "train": "images", "val": "images", "names": data["classes"]}
Path("data.yaml").write_text(json.dumps(splits))
ultralytics.data.utils.check_font = lambda *_: None  # it would download one, for plots

model = ultralytics.YOLO("yolo11n.yaml")
model.add_callback("on_train_batch_end", batch_ends)
try:
    model.train(data="data.yaml", device="cpu", workers=0, plots=False, amp=False, batch=16)
except Enough:
    per_image = min(np.diff(ends)) / 16

exported = ultralytics.YOLO("yolo11n.yaml").export(format="onnx", imgsz=(480, 640), simplify=False)
options = onnxruntime.SessionOptions()
options.intra_op_num_threads = 1
session, times = onnxruntime.InferenceSession(exported, options), []
for _ in range(10):
    start = time.process_time()
    session.run(None, {"images": np.zeros((1, 3, 480, 640), np.float32)})
    times.append(time.process_time() - start)
print(json.dumps({"training": per_image, "detection": min(times)}))
