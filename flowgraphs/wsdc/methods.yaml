# WS-DC as published beside its baselines, all trained at 12 dB (its Figs. 3 and 5 to 7).
extends: wsdc_published

blocks:
  entropy:     {type: symbol_entropy}
  information: {type: mutual_information}
rewire:
  - vq -> entropy
  - vq, demod -> information

grid: {dim: [64, 512], order: [16, 64, 256]}
seeds: [0, 1, 2]
cases:
  WS-DC:
    blocks.delta_mi: {type: information_change}
    rewire: ["encoder, lookup, source.label -> delta_mi"]
  DeepJSCC-G: {vq.type: sampled_quantizer, shaping: null}
  DeepJSCC-VIB: {vq.type: sampled_quantizer, shaping: {type: index_rate, of: vq, weight: 1e-4}}
  DeepJSCC-RIB: {vq.type: sampled_quantizer, shaping: {type: index_entropy, of: vq, weight: 1e-3}, train.lr: 3e-3}
  send the label: &classify
    encoder: null
    vq: null
    lookup: null
    shaping: null
    ser: null
    perplexity: null
    entropy: null
    information: null
    mod: {type: label_modulator, symbols: $symbols}
    demod: {type: label_demodulator, of: mod}
    train.lr: 3e-3
    rewire:
      - source.image -> decoder -> mod -> channel -> demod -> accuracy
  noiseless:
    <<: *classify
    mod: null
    channel: null
    demod: null
    rewire: [source.image -> decoder]
    evaluate.sweep: {}
