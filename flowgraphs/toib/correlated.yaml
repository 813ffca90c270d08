# Does the orthogonality term help when the users' images are related? User 2 tells vehicles from animals.
extends: toib_2user_rayleigh
vars: {dataset: cifar10, symbols: 4, pairing: independent}

blocks:
  source:
    type: dataset
    name: $dataset
    copies: 2
    pairing: $pairing
    classes: {each: [null, [0, 0, 1, 1, 1, 1, 1, 1, 0, 0]]}
  channel: {type: awgn, snr_db: $snr_db}
  cross_accuracy: null

train: {steps: 300}
evaluate:
  sweep: {snr_db: [-5, 0, 5, 10]}

grid: {pairing: [independent, same_class, same_image]}
seeds: [0, 1, 2]
cases:
  alpha 0: {orthogonality.weight: 0}
  alpha 0.01: {}
  alpha 0.1: {orthogonality.weight: 0.1}
