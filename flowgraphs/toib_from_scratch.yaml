# The TOIB link on CIFAR-10 over AWGN, trained end to end from random weights.
extends: toib_2user_rayleigh
vars: {dataset: cifar10}

blocks:
  encoder: {type: gaussian_encoder, shape: [$symbols, 2], backbone: conv, widths: [32, 64, 64]}
  channel: {type: awgn, snr_db: $snr_db}
  task:    {type: cross_entropy, smoothing: 0.2}

train: {epochs: 3, batch: 400, lr: 4e-3, filter_lr: 0.15}
