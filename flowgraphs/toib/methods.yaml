# TOIB beside its baselines, over AWGN and Rayleigh fading (its Figs. 2 to 4 and Table I).
extends: toib_2user_rayleigh
vars: {dataset: cifar10, fading: awgn}

blocks:
  channel: {type: $fading, snr_db: $snr_db}
  overlap: {type: latent_overlap}
rewire:
  - encoder, source.label -> overlap

train: {steps: 300}

grid: {fading: [awgn, rayleigh]}
seeds: [0, 1, 2]
cases:
  TOIB: {}
  Deep VIB: {orthogonality: null}
  Deep JSCC: &jscc {encoder.type: encoder, compression: null, orthogonality: null, train.lr: 3e-4}
  single user: {<<: *jscc, users: 1, overlap: null}
  # Each user's label, in half of the uses.
  send the label: &classify
    encoder: null
    compression: null
    orthogonality: null
    overlap: null
    superpose: null
    equalizer: null
    mod: {type: label_modulator, symbols: 16}
    demod: {type: label_demodulator, of: mod}
    rewire:
      - source.image -> decoder -> mod -> channel -> demod -> accuracy, cross_accuracy
  noiseless:
    <<: *classify
    users: 1
    mod: null
    channel: null
    demod: null
    rewire: [source.image -> decoder]
    evaluate.sweep: {}
