# For your own images. DINOv2 says what an object is, and the small cells where it ends.
extends: default
channels: [dinov2, hog]
proposer: {channels: [dinov2, hog], dimensions: 31, width: 128}
stages:
  - {use: region-network, width: 512}
training: {flip: false}
