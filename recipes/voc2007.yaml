# Fig. 3 of Vedaldi et al.: train and test on VOC2007.
extends: voc2008
data:
  train: {use: voc, year: 2007, split: trainval}
  test: {use: voc, year: 2007, split: test}
