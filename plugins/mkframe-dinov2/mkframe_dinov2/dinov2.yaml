# `mkframe train DATA --recipe dinov2` for your own images, and `mkframe run dinov2` for VOC2007.
extends: default
data:
  train: {use: voc, year: 2007, split: trainval}
  test: {use: voc, year: 2007, split: test}

channels: [dinov2, hog]  # what an object is, and where a small one ends
proposer: {channels: [dinov2, hog], spacing: 14, dimensions: 31, width: 128}
stages:
  - {use: region-network, width: 384}

training: {flip: false}  # mirror images would double the network's work
metric: null
