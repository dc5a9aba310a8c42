# Fig. 5 of Vedaldi et al.: train on VOC2008, test on VOC2007.
extends: voc2008
data:
  train: {use: voc, year: 2008, split: trainval}
  test: {use: voc, year: 2007, split: test}

published:
  "paper, stage 1": {
    aeroplane: 37.2, bicycle: 38.5, bird: 12.9, boat: 6.0, bottle: 14.9, bus: 43.8, car: 45.5,
    cat: 17.9, chair: 12.9, cow: 21.4, diningtable: 10.6, dog: 16.4, horse: 37.1,
    motorbike: 40.8, person: 20.5, pottedplant: 6.2, sheep: 19.3, sofa: 16.1, train: 38.6,
    tvmonitor: 40.6}
  "paper, stage 2": {
    aeroplane: 38.3, bicycle: 41.3, bird: 15.5, boat: 14.6, bottle: 17.6, bus: 45.4, car: 49.8,
    cat: 25.6, chair: 15.2, cow: 23.6, diningtable: 7.7, dog: 18.4, horse: 40.7,
    motorbike: 43.8, person: 21.3, pottedplant: 10.6, sheep: 19.4, sofa: 18.6, train: 42.3,
    tvmonitor: 45.1}
