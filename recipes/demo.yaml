# The paper's cascade on generated scenes. It needs no download.
extends: voc2008
data:
  train: {use: shapes, split: train, images: 120}
  test: {use: shapes, split: test, images: 80}

channels:  # smaller vocabularies, for fewer and plainer images
  - {use: sparse-words, words: 600, samples: 15000}
  - {use: phow-gray, words: 150, samples: 15000, sampled_images: 40}
  - {use: phow-color, words: 150, samples: 15000, sampled_images: 40}
  - phog180
  - phog360
  - {use: ssim, words: 150, samples: 15000, sampled_images: 40}
