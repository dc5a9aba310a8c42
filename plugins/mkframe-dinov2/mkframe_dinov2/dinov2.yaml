# `mkframe train DATA --recipe dinov2` for your own images, and `mkframe run dinov2` for VOC2007.
extends: default
data:
  train: {use: voc, year: 2007, split: trainval}
  test: {use: voc, year: 2007, split: test}

small_box: 44  # three patches
channels:
  - {use: dinov2, dimensions: 96}  # what an object is
  - hog  # where a small one ends
proposer: {channels: [dinov2, hog], spacing: 14, dimensions: 31, width: 128}
stages:
  - {use: region-network, width: 512, most_samples: 300000}
rescorers: [tuned-nms, joint-mkl, calibration]

training:
  flip: false  # mirror images would double the network's work
  memory: 8
metric: null
