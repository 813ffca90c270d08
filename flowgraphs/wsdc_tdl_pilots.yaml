# WS-DC over OFDM and a 3GPP TDL-A channel, which the receiver estimates from pilots.
extends: wsdc_16qam_awgn

blocks:
  pilots:    {type: pilots, every: 5}
  channel:   {type: tdl, model: A, delay_spread: 100e-9, snr_db: $snr_db}
  estimator: {type: channel_estimator, of: pilots}
rewire:
  - mod -> pilots -> channel -> estimator -> demod
