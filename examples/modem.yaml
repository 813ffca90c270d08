# A hierarchical block: indices go in, cross a channel as QAM, and come out again.
vars: {order: 16, channel: awgn, snr_db: 10}
ports: {inputs: [sent], outputs: [received]}

blocks:
  mod:     {type: qam, order: $order}
  channel: {type: $channel, snr_db: $snr_db}
  demod:   {type: demodulator, of: mod}

connect:
  - sent -> mod -> channel -> demod -> received
