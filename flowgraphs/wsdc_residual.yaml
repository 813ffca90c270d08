# WS-DC with the residual networks of the paper's Table I, at its batch size. It wants a GPU.
extends: wsdc_16qam_awgn
vars: {dataset: cifar10}

blocks:
  encoder: {type: grid_encoder, dim: $dim}
  vq:      {type: vector_quantizer, size: $order, estimator: classic}
  decoder: {type: grid_classifier, of: source}
  task:    {type: cross_entropy}

train: {epochs: 100, batch: 512, lr: 1e-3}
