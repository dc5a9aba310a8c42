# For your own images, with the first paper's multiple-kernel SVM as the last stage. It shows each
# class's kernel weights. `default` is faster, and its boxes are tighter.
extends: default

channels:
  - hog
  - color-names
  - patch-filters
  - {use: phow-gray, sizes: [5, 9], samples: 30000, sampled_images: 60}

proposer: {use: anchor-boxes, channels: [hog, color-names]}
stages:
  - {use: region-network, channels: [hog, color-names, patch-filters]}
  - {use: nms, overlap: 0.8}
  - {use: mkl-svm, kernel: rbf-chi2, carry: 0.2}

training:
  negatives: {overlap: 0.45}
  visits: 1
  working_set: 2400
