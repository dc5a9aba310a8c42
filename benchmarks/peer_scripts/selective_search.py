"""Core-seconds an image of OpenCV's fast Selective Search."""

import sys
import time

import cv2

cv2.setNumThreads(1)
images = [cv2.imread(path) for path in sys.argv[1:]]
start = time.process_time()
for image in images:
    search = cv2.ximgproc.segmentation.createSelectiveSearchSegmentation()
    search.setBaseImage(image)
    search.switchToSelectiveSearchFast()
    search.process()
print((time.process_time() - start) / len(images))
