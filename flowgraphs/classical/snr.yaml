# Image codec, LDPC and QAM on 512 channel uses beside the learned links on 16, against the SNR, on CIFAR-10.
# All have the same frozen backbone and layers: the classical ones at the receiver, the learned ones before the channel.
extends: codec_ldpc_qam
vars: {dataset: cifar10, symbols: 16}

cases:
  WebP, LDPC, QAM: {}
  JPEG, LDPC, QAM: {codec.type: jpeg}
  WebP at capacity:
    <<: &no_modem {crc: null, code: null, interleave: null, pack: null, mod: null, demod: null, deinterleave: null,
                   decode: null, check: null, evaluate.choose: null}
    channel: {type: at_capacity, snr_db: $snr_db}
    rewire: [codec -> channel -> picture]
    train.vary: {snr_db: [0, 4, 8, 12, 16, 20]}
  learned, analog:
    <<:
      - &learned {codec: null, picture: null, psnr: null, snr_db: 4, train.vary: {snr_db: {from: -2, to: 10}}}
      - *no_modem
    features.shape: [$symbols, 2]
    mod: {type: analog_modulator}
    demod: {type: analog_demodulator, of: mod}
    rewire: [source.image -> features -> mod -> channel -> demod -> decoder]
  learned, 16-QAM:
    <<: [*learned, *no_modem]
    features.shape: [$symbols, 64]
    blocks.vq: {type: vector_quantizer, size: 16}
    mod: {type: qam, order: 16}
    demod: {type: demodulator, of: mod, posterior: true}
    blocks.lookup: {type: codebook_lookup, of: vq, weighted: true}
    rewire: [source.image -> features -> vq -> mod -> channel -> demod -> lookup -> decoder]
