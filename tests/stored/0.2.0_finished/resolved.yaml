vars: {dataset: digits, users: 2, symbols: 4, snr_db: 5}
blocks:
  source: {type: dataset, name: $dataset, copies: $users, augment: true, pairing: independent}
  encoder:
    type: gaussian_encoder
    shape: [$symbols, 2]
    hidden: 8
    backbone: mlp
    sample: false
    dropout: 0.0
  mod: {type: analog_modulator}
  superpose: {type: superposition, per: example, trainable: false, budget: 1.0}
  channel: {type: rayleigh, snr_db: $snr_db}
  equalizer: {type: equalizer, method: mmse}
  demod: {type: analog_demodulator, of: mod}
  decoder: {type: classifier, of: source, hidden: 8, backbone: auto}
  task: {type: cross_entropy, weight: 1.0, smoothing: 0.0}
  compression: {type: gaussian_kl, weight: 0.01}
  orthogonality: {type: club, weight: 0.01, hidden: 4, critic: likelihood, critic_steps: 1, critic_lr: 0.003}
  accuracy: {type: accuracy}
  cross_accuracy: {type: cross_accuracy}
connect:
- source.image -> encoder -> mod -> superpose -> channel -> equalizer -> demod -> decoder
- decoder, source.label -> task
- encoder.posterior -> compression
- encoder, source.label -> orthogonality
- decoder, source.label -> accuracy
- decoder, source.label -> cross_accuracy
train: {steps: 200, batch: 128, lr: 0.01}
evaluate:
  sweep:
    snr_db: [20]
  stop: {trials: 1}
run:
  format: 1
  seed: 0
  device: cpu
  threads: 1
  versions: {python: 3.11.7, linksim: 0.2.0, torch: 2.13.0+cpu, numpy: 2.4.6, scipy: 1.17.1, sionna-no-rt: 2.2.0,
    pot: 0.9.7.post1, scikit-learn: 1.9.1, numba: 0.68.1, pillow: 13.1.0}
  files: [accuracy.pdf, accuracy.png, cross_accuracy-matrix.pdf, cross_accuracy-matrix.png, cross_accuracy.pdf,
    cross_accuracy.png, report.html, results.csv, results.tex, training.csv, training.pdf, training.png]
