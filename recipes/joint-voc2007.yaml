# Table 1 of Lampert and Blaschko (DAGM 2008) for VOC2007.
data:
  train: {use: voc, year: 2007, split: trainval}
  test: {use: voc, year: 2007, split: test}

channels: [surf-words]  # Sec. 4.1
proposer: {use: subwindow-search, keep: 1}
rescorers:  # Sec. 3 and 4.2
  - {use: joint-mkl, score: false, rounds: 1, other_classes: 0.6, kernel: rbf-chi2}
training: {held_out_images: null}

published:
  "paper, single-class": {
    aeroplane: 16.0, bicycle: 14.4, bird: 9.7, boat: 2.0, bottle: 0.1, bus: 17.4, car: 12.0,
    cat: 22.8, chair: 0.6, cow: 5.3, diningtable: 4.9, dog: 15.0, horse: 3.2, motorbike: 20.7,
    person: 11.6, pottedplant: 0.4, sheep: 9.2, sofa: 11.3, train: 10.1, tvmonitor: 5.5}
  "paper, joint": {
    aeroplane: 16.9, bicycle: 16.2, bird: 5.2, boat: 1.9, bottle: 0.5, bus: 16.8, car: 12.6,
    cat: 18.8, chair: 0.9, cow: 5.5, diningtable: 10.1, dog: 16.5, horse: 4.8, motorbike: 21.9,
    person: 8.9, pottedplant: 2.3, sheep: 9.2, sofa: 16.5, train: 11.8, tvmonitor: 4.2}

variants:  # for `mkframe ablate`, which gives an interval on the difference
  single-class: "rescorers=[]"
  joint: []
  as published: "rescorers=[{use: joint-mkl, score: false, rounds: 1, learn_from: objects}]"
