# Candidates that all classes share, without a pretrained network. The report gives their recall.
extends: voc2007
channels: [hog, color-names]
proposer:
  {use: anchor-boxes, keep: 1000, overlap: 0.75, anchors: 20000, dimensions: 23, width: 128, samples: 250000}
stages: []
training: {flip: false}
