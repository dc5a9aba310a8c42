# The cascade of Vedaldi, Gulshan, Varma and Zisserman (ICCV 2009) on PASCAL VOC2008.
# The test annotations of that year were never published, so this scores on `val`.
data:
  train: {use: voc, year: 2008, split: train}
  test: {use: voc, year: 2008, split: val}
classes: all

channels: [sparse-words, phow-gray, phow-color, phog180, phog360, ssim]  # Sec. 4.1
pyramid: [1, 2, 4]

proposer: {use: jumping-window, keep: 2000}  # Sec. 3.1
stages:  # Sec. 3.2
  - {use: mkl-svm, kernel: chi2, keep: 100}
  - {use: mkl-svm, kernel: rbf-chi2}
rescorers:  # Sec. 4.2
  - {use: nms, overlap: 0.2, keep: 10}

training:  # Sec. 4.2 and 5
  flip: true
  truncated: false
  negatives: {overlap: 0.2, per_image: 3, mutual_overlap: 0.5}
  subsets: 2
  visits: 2
