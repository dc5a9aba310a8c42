# Fig. 2 of Vedaldi et al.: how a linear SVM's score follows a region's size under each norm.
#   mkframe ablate fig2-normalisation
extends: voc2007
classes: [car]
channels: [phow-gray]
stages:
  - {use: svm, kernel: {use: linear, norm: l2}, keep: 100}
training: {visits: 1}
variants:
  l2: stages.0.kernel.norm=l2
  l1: stages.0.kernel.norm=l1
  none: stages.0.kernel.norm=none
