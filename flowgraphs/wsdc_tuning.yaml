# Picks the settings of each method in wsdc/methods on the validation split, from nine trials each.
extends: wsdc_published
vars: {order: 64}

evaluate: {split: validation, stop: {trials: 6000}}

grid: {train.lr: [1e-3, 3e-3, 1e-2]}
cases:
  WS-DC 0.01: {shaping.weight: 0.01}
  WS-DC 0.1: {shaping.weight: 0.1}
  WS-DC 1: {shaping.weight: 1}
  G 0.5: {vq.type: sampled_quantizer, shaping: null, vq.temperature: 0.5}
  G 1: {vq.type: sampled_quantizer, shaping: null}
  G 2: {vq.type: sampled_quantizer, shaping: null, vq.temperature: 2}
  VIB 1e-4: {vq.type: sampled_quantizer, shaping: {type: index_rate, of: vq, weight: 1e-4}}
  VIB 1e-3: {vq.type: sampled_quantizer, shaping: {type: index_rate, of: vq, weight: 1e-3}}
  VIB 1e-2: {vq.type: sampled_quantizer, shaping: {type: index_rate, of: vq, weight: 1e-2}}
  RIB 1e-4: {vq.type: sampled_quantizer, shaping: {type: index_entropy, of: vq, weight: 1e-4}}
  RIB 1e-3: {vq.type: sampled_quantizer, shaping: {type: index_entropy, of: vq, weight: 1e-3}}
  RIB 1e-2: {vq.type: sampled_quantizer, shaping: {type: index_entropy, of: vq, weight: 1e-2}}
