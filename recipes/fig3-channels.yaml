# The last panel of Fig. 3 of Vedaldi et al.: MKL against the mean kernel and each channel alone.
#   mkframe ablate fig3-channels
extends: voc2007
classes: [car]
training: {visits: 1}
variants:
  MKL: []
  mean kernel: stages.*.use=svm
  ssim: channels=ssim
  phog180: channels=phog180
  phog360: channels=phog360
  phow-color: channels=phow-color
  phow-gray: channels=phow-gray
  sparse-words: channels=sparse-words
