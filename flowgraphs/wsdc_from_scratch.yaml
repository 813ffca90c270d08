# The WS-DC link on CIFAR-10, trained end to end from random weights.
extends: wsdc_16qam_awgn
vars: {dataset: cifar10}

blocks:
  encoder: {type: encoder, shape: [$symbols, $dim], backbone: conv, widths: [64, 192, 256]}
  vq:      {type: vector_quantizer, size: $order, estimator: classic}
  task:    {type: cross_entropy, smoothing: 0.2}
  shaping: {type: wasserstein, of: vq, alpha: $alpha, weight: 0.01}

train: {epochs: 9, batch: 256, lr: 3e-3, filter_lr: 0.1}
