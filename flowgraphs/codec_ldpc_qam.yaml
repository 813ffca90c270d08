# The classical baseline: image codec, CRC, 5G LDPC and QAM, then a classifier.
# At each SNR it takes the modulation and code rate that do best on the validation split.
# The classifier trains on images that went through the link without errors, at all of those settings.
vars: {dataset: digits, uses: 512, order: 16, rate: 2/3, snr_db: 30}

blocks:
  source:       {type: dataset, name: $dataset, augment: false}
  codec:        {type: webp, uses: $uses}
  crc:          {type: crc}
  code:         {type: ldpc, rate: $rate}
  interleave:   {type: interleaver, of: mod}
  pack:         {type: bits_to_index, of: mod}
  mod:          {type: qam, order: $order}
  channel:      {type: awgn, snr_db: $snr_db}
  demod:        {type: soft_demodulator, of: mod}
  deinterleave: {type: deinterleaver, of: interleave}
  decode:       {type: channel_decoder, of: code}
  check:        {type: crc_check, of: crc}
  picture:      {type: image_decoder, of: codec}
  features:     {type: encoder, shape: [64], hidden: 128}
  decoder:      {type: classifier, of: source, hidden: 64}
  task:         {type: cross_entropy, smoothing: 0.1}
  accuracy:     {type: accuracy}
  psnr:         {type: psnr}

connect:
  - source.image -> codec -> crc -> code -> interleave -> pack -> mod -> channel
  - channel -> demod -> deinterleave -> decode -> check -> picture -> features -> decoder
  - decoder, source.label -> task, accuracy
  - picture, source.image -> psnr

train:
  steps: 400
  batch: 64
  lr: 3e-3
  vary: &settings {order: [4, 16, 64, 256], rate: [1/3, 1/2, 2/3, 3/4, 5/6]}
evaluate:
  sweep: {snr_db: {from: 0, to: 20, step: 4}}
  choose: {by: accuracy, among: *settings}
