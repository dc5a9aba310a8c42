# For your own images, without a pretrained network. Sizes and limits follow from the training
# boxes, and suppression and thresholds from out-of-fold detections.
suit_data: true
enlarge: true

channels: [hog, color-names, patch-filters]
proposer: dense-head
stages: [box-head]
rescorers: [tuned-nms, calibration]

training: {memory: 5}
metric: area
