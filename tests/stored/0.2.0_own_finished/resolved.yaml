vars: {dataset: mine, order: 16, dim: 2, symbols: 2, alpha: 0.5, snr_db: 12}
blocks:
  source: {type: dataset, name: $dataset, augment: true, pairing: independent}
  encoder:
    type: encoder
    shape: [$symbols, $dim]
    backbone: mlp
    hidden: 8
    dropout: 0.0
  vq: {type: vector_quantizer, size: $order, estimator: chain, temperature: 1.0, init: constellation}
  mod: {type: qam, order: $order, trainable: false}
  channel: {type: awgn, snr_db: $snr_db}
  demod: {type: demodulator, of: mod, posterior: false}
  lookup: {type: codebook_lookup, of: vq, weighted: false}
  decoder: {type: classifier, of: source, hidden: 8, backbone: auto}
  task: {type: cross_entropy, weight: 1.0, smoothing: 0.0}
  shaping: {type: wasserstein, of: vq, alpha: $alpha, weight: 0.1, target: constellation, positions: 2}
  accuracy: {type: accuracy}
  ser: {type: symbol_error_rate}
  perplexity: {type: perplexity}
connect:
- source.image -> encoder -> vq -> mod -> channel -> demod -> lookup -> decoder
- decoder, source.label -> task
- encoder -> shaping
- decoder, source.label -> accuracy
- vq, demod -> ser
- vq -> perplexity
train: {steps: 20, batch: 16, lr: 0.03}
evaluate:
  sweep:
    snr_db: [30]
  stop: {trials: 1}
run:
  format: 1
  seed: 0
  device: cpu
  threads: 1
  versions: {python: 3.11.7, linksim: 0.3.0, torch: 2.13.0+cpu, numpy: 2.4.6, scipy: 1.17.1, sionna-no-rt: 2.2.0,
    pot: 0.9.7.post1, scikit-learn: 1.9.1, numba: 0.68.1, pillow: 13.1.0}
  files: [accuracy.pdf, accuracy.png, constellation.pdf, constellation.png, perplexity.pdf, perplexity.png, report.html,
    results.csv, results.tex, ser.pdf, ser.png, training.csv, training.pdf, training.png, vq-codewords.pdf, vq-codewords.png]
