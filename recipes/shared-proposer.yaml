# Candidates that all classes share, without a pretrained network. The report gives their recall.
extends: voc2007
channels: [hog, color-names, patch-filters]
proposer:
  use: anchor-boxes
  keep: 1000
  overlap: 0.77
  anchors: 20000
  dimensions: 31
  width: 128
  samples: 750000
  epochs: 8
stages: []
training: {flip: false}
