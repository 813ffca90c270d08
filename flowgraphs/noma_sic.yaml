# Power-domain NOMA: a far and a near user share each QPSK symbol, and the near one cancels the other's.
vars: {order: 4, symbols: 256, snr_db: 20}

blocks:
  source:    {type: random_indices, size: $order, symbols: $symbols, copies: 2}
  mod:       {type: qam, order: $order}
  superpose: {type: superposition, shares: [0.8, 0.2]}
  channel:   {type: rayleigh, snr_db: $snr_db}
  sic:       {type: sic, of: superpose}
  demod:     {type: demodulator, of: mod}
  ber:       {type: bit_error_rate}

connect:
  - source -> mod -> superpose -> channel -> sic -> demod
  - source, demod -> ber

evaluate:
  sweep: {snr_db: {from: 0, to: 30, step: 5}}
  stop: {trials: 10000}
