# Picks the learning rate of each method in toib/methods, on the validation split.
extends: toib/methods

blocks: {overlap: null}
evaluate: {split: validation, sweep: {snr_db: [-5, 0, 5, 20]}, stop: {trials: 6000}}

grid: {train.lr: [3e-4, 1e-3, 3e-3, 1e-2]}
seeds: [0]
cases:
  TOIB: {}
  Deep VIB: {orthogonality: null}
  Deep JSCC: &jscc {encoder.type: encoder, compression: null, orthogonality: null}
  single user: {<<: *jscc, users: 1}
