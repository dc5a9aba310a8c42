# What `mkframe train` uses. Sizes and limits follow from the training boxes, and suppression and
# thresholds from detections in held-out images.
suit_data: true
enlarge: true

channels: [hog, color-names, patch-filters]
proposer: {use: anchor-boxes, channels: [hog, color-names]}
stages: [region-network]
rescorers: [tuned-nms, calibration]

training:
  negatives: {overlap: 0.35}  # for a kernel stage, if one is added
metric: area
