# WS-DC as published, on the frozen backbone: the classic estimator, trained at 12 dB. The studies extend it.
extends: wsdc_16qam_awgn
vars: {dataset: cifar10}

blocks:
  encoder: {type: encoder, shape: [$symbols, $dim], hidden: 128}
  vq:      {type: vector_quantizer, size: $order, estimator: classic}
  decoder: {type: classifier, of: source, hidden: 64}
  task:    {type: cross_entropy, smoothing: 0.1}
  shaping: {type: wasserstein, of: vq, alpha: $alpha, weight: 0.01}

train: {steps: 300, lr: 1e-3}
