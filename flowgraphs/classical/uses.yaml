# Image codec, LDPC and QAM beside the learned links at 10 dB, against the channel uses, on CIFAR-10.
# A learned link trains anew for each number of uses. A classical one trains once, on all that it sweeps.
extends: codec_ldpc_qam
vars: {dataset: cifar10}
evaluate:
  sweep: {snr_db: [10]}
  choose: {by: accuracy, among: {order: [16, 64], rate: [1/2, 3/5, 2/3, 3/4]}}

grid: {uses: [1, 2, 4, 16, 64]}
cases:
  WebP, LDPC, QAM: &classical
    evaluate.sweep.uses: &uses [128, 256, 512, 1024, 2048]
    train.vary: {uses: *uses}
  JPEG, LDPC, QAM: {<<: *classical, codec.type: jpeg}
  WebP at capacity:
    <<:
      - *classical
      - &no_modem {crc: null, code: null, interleave: null, pack: null, mod: null, demod: null, deinterleave: null,
                   decode: null, check: null, evaluate.choose: null, snr_db: 10}
    channel: {type: at_capacity, snr_db: $snr_db}
    rewire: [codec -> channel -> picture]
  learned, analog:
    <<: [&learned {codec: null, picture: null, psnr: null, train.vary: null}, *no_modem]
    features.shape: [$uses, 2]
    mod: {type: analog_modulator}
    demod: {type: analog_demodulator, of: mod}
    rewire: [source.image -> features -> mod -> channel -> demod -> decoder]
  learned, 16-QAM:
    <<: [*learned, *no_modem]
    features.shape: [$uses, 64]
    blocks.vq: {type: vector_quantizer, size: 16}
    mod: {type: qam, order: 16}
    demod: {type: demodulator, of: mod, posterior: true}
    blocks.lookup: {type: codebook_lookup, of: vq, weighted: true}
    rewire: [source.image -> features -> vq -> mod -> channel -> demod -> lookup -> decoder]
