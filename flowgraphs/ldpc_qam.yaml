# 5G LDPC, with its bit interleaver, over QAM with soft demodulation: bit and block error rates.
vars: {k: 512, n: 1024, order: 16, snr_db: 7}

blocks:
  source:  {type: random_bits, bits: $k}
  code:    {type: ldpc, k: $k, n: $n}
  pack:    {type: bits_to_index, of: mod}
  mod:     {type: qam, order: $order}
  channel: {type: awgn, snr_db: $snr_db}
  demod:   {type: soft_demodulator, of: mod}
  decoder: {type: channel_decoder, of: code}
  ber:     {type: bit_error_rate}
  bler:    {type: block_error_rate}

connect:
  - source -> code -> pack -> mod -> channel -> demod -> decoder
  - source, decoder -> ber
  - source, decoder -> bler

evaluate:
  sweep: {snr_db: {from: 5, to: 8.5, step: 0.5}}
  stop: {errors: 200, trials: 50000}
