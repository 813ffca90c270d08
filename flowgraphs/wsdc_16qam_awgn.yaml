# WS-DC: each latent vector becomes a codeword index, sent as one QAM symbol.
# A Wasserstein term steers how often each codeword is used.
vars: {dataset: digits, order: 16, dim: 64, symbols: 16, alpha: 0.5, snr_db: 12}

blocks:
  source:     {type: dataset, name: $dataset}
  encoder:    {type: encoder, shape: [$symbols, $dim]}
  vq:         {type: vector_quantizer, size: $order}
  mod:        {type: qam, order: $order}
  channel:    {type: awgn, snr_db: $snr_db}
  demod:      {type: demodulator, of: mod}
  lookup:     {type: codebook_lookup, of: vq}
  decoder:    {type: classifier, of: source}
  task:       {type: cross_entropy}
  shaping:    {type: wasserstein, of: vq, alpha: $alpha}
  accuracy:   {type: accuracy}
  ser:        {type: symbol_error_rate}
  perplexity: {type: perplexity}

connect:
  - source.image -> encoder -> vq -> mod -> channel -> demod -> lookup -> decoder
  - decoder, source.label -> task
  - encoder -> shaping
  - decoder, source.label -> accuracy
  - vq, demod -> ser
  - vq -> perplexity

train: {steps: 500, batch: 128, lr: 3e-3}
evaluate:
  sweep: {snr_db: [4, 8, 12, 16, 20]}
  stop: {trials: 10000}
