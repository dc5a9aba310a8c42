# Table 1 of Lampert and Blaschko for VOC2006, which must lie under MKFRAME_DATA.
# The accuracy of this recipe is unmeasured.
extends: joint-voc2007
data:
  train: {use: pascal-text, year: 2006, split: train+val}
  test: {use: pascal-text, year: 2006, split: test}

published:
  "paper, single-class": {
    bicycle: 35.1, bus: 4.0, car: 11.0, cat: 7.9, cow: 3.2, dog: 3.8, horse: 1.9, motorbike: 8.6,
    person: 0.5, sheep: 10.8}
  "paper, joint": {
    bicycle: 41.1, bus: 24.5, car: 14.4, cat: 9.9, cow: 9.8, dog: 8.9, horse: 4.5,
    motorbike: 36.9, person: 9.1, sheep: 9.1}
