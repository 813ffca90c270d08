# The best digital link found: WS-DC's chain, trained through the real channel over a range of SNRs.
# The receiver weighs codewords by their posterior, the points move, and there is no Wasserstein term.
extends: wsdc_published

blocks:
  vq:      {type: vector_quantizer, size: $order}
  mod:     {type: qam, order: $order, trainable: true}
  demod:   {type: demodulator, of: mod, posterior: true}
  lookup:  {type: codebook_lookup, of: vq, weighted: true}
  shaping: null

train:
  lr: 3e-3
  vary: {snr_db: {from: -2, to: 10}}
evaluate:
  sweep: {snr_db: [-4, 0, 4, 12]}
