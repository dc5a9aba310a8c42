# What `mkframe rescore fit` uses. The boxes come from another detector.
proposer: null
channels: [phow-color]
rescorers: [joint-mkl]
training: {held_out_images: 10000}
