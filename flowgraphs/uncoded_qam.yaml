# Uncoded QAM: symbol and bit error rates beside their closed forms.
vars: {order: 16, symbols: 256, snr_db: 10}

blocks:
  source:  {type: random_indices, size: $order, symbols: $symbols}
  mod:     {type: qam, order: $order}
  channel: {type: awgn, snr_db: $snr_db}
  demod:   {type: demodulator, of: mod}
  ser:     {type: symbol_error_rate}
  ber:     {type: bit_error_rate}

connect:
  - source -> mod -> channel -> demod
  - source, demod -> ser
  - source, demod -> ber

evaluate:
  sweep: {snr_db: {from: 0, to: 20, step: 2}}
  stop: {errors: 10000, trials: 100000}
