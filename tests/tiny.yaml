# The whole cascade, small enough to train in a few seconds.
extends: demo
data:
  train: {images: 40}
  test: {images: 16}
classes: [ball, star]
channels:
  - {use: sparse-words, words: 150, samples: 3000, compressed: 16}
  - phog360
proposer: {keep: 400, votes: 5000}
training: {visits: 1}
