# From WS-DC as published to wsdc_best, a change at a time; and what the codebook's start is worth.
extends: wsdc_published

evaluate:
  sweep: {snr_db: [-4, 0, 4, 12]}

grid: {order: [16, 64, 256]}
seeds: [0, 1, 2]
cases:
  random codebook: {vq.init: random}
  as published: {}
  real chain: &chain {vq.estimator: chain, train.lr: 3e-3}
  SNR range: &range {<<: *chain, train.vary: {snr_db: {from: -2, to: 10}}}
  posterior lookup: &posterior {<<: *range, demod.posterior: true, lookup.weighted: true}
  trainable points: &points {<<: *posterior, mod.trainable: true}
  no Wasserstein term: {<<: *points, shaping: null}
