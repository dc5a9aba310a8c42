# Fig. 1 of Vedaldi et al.: recall against IoU for the three first stages.
#   mkframe ablate fig1-proposers
extends: voc2007
classes: [car]
stages: []
variants:
  fixed aspect: proposer=fixed-aspect-window
  several aspects: proposer=sliding-window
  jumping window: proposer=jumping-window
