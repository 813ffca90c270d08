# TOIB: the users' Gaussian latents are superposed and broadcast; a CLUB term keeps them apart.
vars: {dataset: digits, users: 2, symbols: 32, snr_db: 5}

blocks:
  source:         {type: dataset, name: $dataset, copies: $users}
  encoder:        {type: gaussian_encoder, shape: [$symbols, 2]}
  mod:            {type: analog_modulator}
  superpose:      {type: superposition, per: auto}
  channel:        {type: rayleigh, snr_db: $snr_db}
  equalizer:      {type: equalizer, method: mmse}
  demod:          {type: analog_demodulator, of: mod}
  decoder:        {type: classifier, of: source}
  task:           {type: cross_entropy}
  compression:    {type: gaussian_kl, weight: 0.01}
  orthogonality:  {type: club, weight: 0.01}
  accuracy:       {type: accuracy}
  cross_accuracy: {type: cross_accuracy}

connect:
  - source.image -> encoder -> mod -> superpose -> channel -> equalizer -> demod -> decoder
  - decoder, source.label -> task
  - encoder.posterior -> compression
  - encoder, source.label -> orthogonality
  - decoder, source.label -> accuracy
  - decoder, source.label -> cross_accuracy

train: {steps: 500, batch: 128, lr: 3e-3}
evaluate:
  sweep: {snr_db: {from: -5, to: 20, step: 5}}
  stop: {trials: 10000}
