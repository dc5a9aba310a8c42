# What `mkframe rescore fit` uses. The boxes come from another detector.
proposer: null
channels: [phow-color]
rescorers: [joint-mkl]
