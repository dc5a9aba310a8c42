"""AP by pycocotools, at one IoU and for one range of areas."""

import sys

import numpy as np
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

truth = COCO(sys.argv[1])
evaluation = COCOeval(truth, truth.loadRes(sys.argv[2]), "bbox")
evaluation.params.iouThrs = np.array([0.5])
evaluation.params.areaRng, evaluation.params.areaRngLbl = [[0, 1e10]], ["all"]
evaluation.params.maxDets = [100]
evaluation.evaluate()
evaluation.accumulate()
print(evaluation.eval["precision"].mean())
