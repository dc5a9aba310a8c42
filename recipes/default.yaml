# What `mkframe train` uses. Sizes and limits follow from the training boxes, and suppression and
# thresholds from detections in held-out images.
suit_data: true
enlarge: true

channels:
  - hog
  - color-names
  - patch-filters
  - {use: phow-gray, sizes: [5, 9], samples: 30000, sampled_images: 60}
pyramid: [1, 2, 4]

proposer: {use: anchor-boxes, channels: [hog, color-names]}
stages:
  - {use: region-network, channels: [hog, color-names, patch-filters]}
  - {use: nms, overlap: 0.8}
  - {use: mkl-svm, kernel: rbf-chi2, carry: 0.2}
rescorers: [tuned-nms, calibration]

training:
  negatives: {overlap: 0.45}
  visits: 1
  working_set: 2400
  memory: 5
metric: area
