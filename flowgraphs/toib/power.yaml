# A far user at -3 dB and a near one at 12 dB: equal, given and learned power shares.
extends: toib_2user_rayleigh
vars: {dataset: cifar10, symbols: 8}

blocks:
  channel: {type: awgn, snr_db: {each: [-3, 12]}}
  cross_accuracy: null

train: {steps: 300}
evaluate: {sweep: {}}

seeds: [0, 1, 2]
cases:
  equal shares: {}
  given shares: {superpose.shares: [0.8, 0.2]}
  learned shares: {superpose.trainable: true}
  time-sharing: {superpose.type: time_sharing}
