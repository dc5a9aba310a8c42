# The most accurate recipe without a pretrained network: the cascade, and what pays after it.
extends: voc2007
stages:
  - {use: mkl-svm, kernel: chi2, keep: 100, penalty: null, cost: 2}
  - {use: mkl-svm, kernel: rbf-chi2, carry: 0.5}
  - {use: refining-head, carry: 4}  # less than usual, since it gets one and a half margins
rescorers:
  - {use: tuned-nms, keep: 10}
  - joint-mkl
training: {subsets: 4, visits: 1}

variants:  # for `mkframe ablate`: each adds to the one before
  cascade: [stages=2, "rescorers=[nms]"]
  tuned-nms: [stages=2, "rescorers=[{use: tuned-nms, keep: 10}]"]
  refining-head: "rescorers=[{use: tuned-nms, keep: 10}]"
  joint-mkl: []
