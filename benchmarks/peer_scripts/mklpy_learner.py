"""Core-seconds, validation scores and kernel weights of MKLpy's MEMO."""

import json
import sys
import time

import numpy as np
import torch
from MKLpy.algorithms import MEMO
from sklearn.svm import SVC

torch.set_num_threads(1)
folder, steps = sys.argv[1:]
grams, validation, labels = (
    np.load(f"{folder}/{part}.npy") for part in ("grams", "validation", "labels")
)
kernels = [torch.from_numpy(gram).double() for gram in grams]
del grams
start = time.process_time()
learner = MEMO(max_iter=int(steps), learner=SVC(C=10, kernel="precomputed"))
learner.fit(kernels, torch.from_numpy(labels))
elapsed = time.process_time() - start
weights = np.asarray(learner.solution.weights, float)
scores = learner.learner.decision_function(np.tensordot(weights, validation, 1))
print(json.dumps({"seconds": elapsed, "scores": scores.tolist(), "weights": weights.tolist()}))
