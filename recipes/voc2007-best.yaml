# The most accurate recipe without a pretrained network: the cascade, and what pays after it.
extends: voc2007
rescorers:
  - box-regression
  - {use: tuned-nms, keep: 10}
  - joint-mkl

variants:  # for `mkframe ablate`: each adds to the one before
  cascade: "rescorers=[nms]"
  tuned-nms: "rescorers=[{use: tuned-nms, keep: 10}]"
  box-regression: "rescorers=[box-regression, {use: tuned-nms, keep: 10}]"
  joint-mkl: []
