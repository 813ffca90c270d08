# WS-DC as published beside its baselines, all trained at 12 dB (its Figs. 3, 5 and 6).
extends: wsdc_16qam_awgn
vars: {dataset: cifar10}

blocks:
  vq: {type: vector_quantizer, size: $order, estimator: classic}

grid: {dim: [64, 512], order: [16, 64, 256]}
seeds: [0, 1, 2]
cases:
  WS-DC: {}
  DeepJSCC-G: {vq.type: sampled_quantizer, shaping: null}
  DeepJSCC-VIB: {vq.type: sampled_quantizer, shaping: {type: index_rate, of: vq, weight: 1e-3}}
  DeepJSCC-RIB: {vq.type: sampled_quantizer, shaping: {type: index_entropy, of: vq, weight: 1e-3}}
