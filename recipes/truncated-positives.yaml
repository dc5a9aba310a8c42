# Sec. 5 of Vedaldi et al., "Simplifying the training data".
#   mkframe ablate truncated-positives
extends: voc2007
classes: [car]
variants:
  dropped: training.truncated=false
  kept: training.truncated=true
