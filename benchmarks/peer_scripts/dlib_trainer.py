"""dlib's HOG trainer. It prints its core-seconds, and its detections in the test images."""

import json
import sys
import time
from pathlib import Path

import dlib

data = json.loads(Path(sys.argv[1]).read_text())
start = time.process_time()
images = [dlib.load_rgb_image(path) for path, _ in data["train"]]
boxes = [[dlib.rectangle(*map(round, box)) for box in own] for _, own in data["train"]]
options = dlib.simple_object_detector_training_options()
options.add_left_right_image_flips, options.C, options.num_threads = True, 5, 2
detector = dlib.train_simple_object_detector(images, boxes, options)
spent = time.process_time() - start
found = []
for place, path in enumerate(data["test"]):
    image = dlib.load_rgb_image(path)
    rectangles, scores, _ = dlib.simple_object_detector.run_multiple([detector], image, 0, -1.5)
    found += [
        (place, score, x.left(), x.top(), x.right(), x.bottom())
        for x, score in zip(rectangles, scores, strict=True)
    ]
print(json.dumps({"seconds": spent, "found": found}))
