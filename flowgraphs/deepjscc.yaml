# DeepJSCC: an image is sent as analog symbols and rebuilt, with PSNR, SSIM and a picture for each SNR.
vars: {dataset: digits, channels: 8, snr_db: 10}

blocks:
  source:    {type: dataset, name: $dataset}
  encoder:   {type: jscc_encoder, channels: $channels}
  mod:       {type: analog_modulator}
  channel:   {type: awgn, snr_db: $snr_db}
  equalizer: {type: equalizer}
  demod:     {type: analog_demodulator, of: mod}
  decoder:   {type: jscc_decoder, of: source}
  task:      {type: mean_squared_error}
  psnr:      {type: psnr}
  ssim:      {type: ssim}

connect:
  - source.image -> encoder -> mod -> channel -> equalizer -> demod -> decoder
  - decoder, source.image -> task, psnr, ssim

train: {steps: 1000, batch: 64, lr: 2e-3}
evaluate:
  sweep: {snr_db: {from: 0, to: 20, step: 5}}
  stop: {trials: 10000}
