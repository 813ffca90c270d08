# Decode and forward over two hops, each an instance of the hierarchical block in modem.yaml.
vars: {snr_db: 10}
subgraphs: {modem: modem.yaml}

blocks:
  source: {type: random_indices, size: 4, symbols: 256}
  first:  {type: modem, order: 4, snr_db: $snr_db}
  second: {type: modem, order: 4, snr_db: $snr_db, channel: rayleigh}
  ber:    {type: bit_error_rate}

connect:
  - source -> first -> second
  - source, second -> ber

evaluate:
  sweep: {snr_db: [0, 10, 20]}
