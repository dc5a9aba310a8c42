# What `mkframe train DATA` uses once this plugin is installed. `mkframe run dinov2` runs on VOC2007.
extends: default
data:
  train: {use: voc, year: 2007, split: trainval}
  test: {use: voc, year: 2007, split: test}

channels:
  - {use: dinov2, layers: [6, 9, 12], dimensions: 192, histogram: false}  # what an object is
  - {use: resnet18-layer2, dimensions: 32, histogram: false}  # where it ends
  - {use: resnet18-layer1, dimensions: 16, histogram: false}
  - hog
optional_channels: [dinov2]  # most of the time goes to it
metric: null
