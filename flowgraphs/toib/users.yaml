# From 2 to 16 users on the same 32 channel uses: superposition against time-sharing.
extends: toib_2user_rayleigh
vars: {dataset: cifar10}

blocks:
  channel: {type: awgn, snr_db: $snr_db}
  cross_accuracy: null

train: {steps: 300}
evaluate: {sweep: {}}

grid: {users: [2, 4, 8, 16]}
seeds: [0, 1, 2]
cases:
  TOIB: {}
  Deep VIB: {orthogonality: null}
  time-sharing: {superpose.type: time_sharing, orthogonality: null}
