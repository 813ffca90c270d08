"""Links for the blocks that need particular neighbours. Each is a flowgraph and its overrides."""

from helpers import BRIEF, REGROUPED, TOIB, UNCODED, UPLINK, WSDC

ONE_POINT = ["evaluate.sweep.snr_db=9", "evaluate.stop={trials: 1}"]
TRAINED = [*ONE_POINT, "train.steps=3"]

LINKS = {
    "uncoded": (
        UNCODED,
        [
            *ONE_POINT,
            "mod.type=psk",
            "channel={type: rician, coherence: 3, snr_db: $snr_db}",
            "blocks.scale={type: normalize_power}",
            "blocks.heard={type: measured_power}",
            "blocks.uses={type: channel_uses}",
            "blocks.bler={type: block_error_rate}",
            "blocks.information={type: mutual_information}",
            "blocks.entropy={type: symbol_entropy}",
            "rewire=['mod -> scale -> channel -> heard, uses', 'source, demod -> bler, information']",
            "rewire=[source -> entropy]",
        ],
    ),
    "bits": (
        UNCODED,
        [
            *ONE_POINT,
            "source={type: random_bits, bits: 9}",
            "blocks.pack={type: bits_to_index, of: mod}",
            "rewire=[source -> pack -> mod, 'pack -> ser, ber']",
        ],
    ),
    "toib": (TOIB, [*TRAINED, "blocks.overlap={type: latent_overlap}", "rewire=['encoder, source.label -> overlap']"]),
    "slots": (TOIB, [*TRAINED, "superpose.type=time_sharing", "source.pairing=same_class"]),
    "wsdc": (
        WSDC,
        [
            *TRAINED,
            "mod.trainable=true",
            "demod.posterior=true",
            "lookup.weighted=true",
            "blocks.commit={type: commitment, of: vq}",
            "blocks.gap={type: target_distance, of: shaping}",
            "blocks.change={type: information_change}",
            "rewire=['encoder, vq -> commit', vq -> gap, 'encoder, lookup, source.label -> change']",
        ],
    ),
    "regrouped": (WSDC, BRIEF | REGROUPED | {"vq.size": 10}),
    "sampled": (
        WSDC,
        [
            *TRAINED,
            "train.filter_lr=0.1",
            "encoder={type: grid_encoder, dim: 8}",
            "vq.type=sampled_quantizer",
            "decoder={type: grid_classifier, of: source}",
            "blocks.rate={type: index_rate, of: vq}",
            "blocks.entropy={type: index_entropy, of: vq}",
            "rewire=['encoder -> rate, entropy']",
        ],
    ),
    **{
        kind: ("ldpc_qam", [*ONE_POINT, "k=24", "n=72", f"code.type={kind}", f"channel.type={channel}"])
        for kind, channel in {
            "ldpc": "doppler",
            "polar": "cdl",
            "convolutional": "mimo",
            "repetition": "phase_noise",
        }.items()
    },
    **{
        kind: (
            "ldpc_qam",
            [
                "evaluate={stop: {trials: 1}}",
                *(f"{name}=null" for name in ("pack", "mod", "demod")),
                f"channel={{type: {kind}, probability: 0.1}}",
                "rewire=[code -> channel -> decoder]",
            ],
        )
        for kind in ("binary_symmetric", "binary_erasure")
    },
    "concatenated": (
        "ldpc_qam",
        [
            *ONE_POINT,
            "k=24",
            "n=72",
            "blocks.inner={type: convolutional, constraint_length: 3}",
            "blocks.first={type: soft_decoder, of: inner}",
            "rewire=[code -> inner -> pack, demod -> first -> decoder]",
        ],
    ),
    "scrambled": (
        "ldpc_qam",
        [
            "blocks.flip={type: scrambler}",
            "blocks.unflip={type: descrambler, of: flip}",
            "rewire=[code -> flip -> pack, demod -> unflip -> decoder]",
        ],
    ),
    "shaped": (
        "ldpc_qam",
        [
            *TRAINED,
            "code=null",
            "decoder={type: hard_decision}",
            "mod={type: constellation, points: [[0, 1], [1, 0], [0, -1], [-2, 0]], trainable: true}",
            "channel.type=clipping",
            "blocks.loss={type: binary_cross_entropy}",
            "blocks.papr={type: papr, subcarriers: 16}",
            "blocks.blind={type: no_csi}",
            "blocks.record={type: sigmf_sink}",
            "rewire=[source -> pack, 'demod, source -> loss', 'mod -> papr, record', 'channel, mod -> blind -> demod']",
        ],
    ),
    "pilots": ("wsdc_tdl_pilots", TRAINED),
    "noma": ("noma_sic", [*ONE_POINT, "channel.type=frequency_offset"]),
    "uplink": ("noma_sic", UPLINK | {"evaluate.stop.trials": 1}),
    "deepjscc": ("deepjscc", TRAINED),
    "webp": ("codec_ldpc_qam", [*TRAINED, "evaluate.choose=null"]),
    "capacity": (
        "codec_ldpc_qam",
        [
            *TRAINED,
            *(f"{name}=null" for name in ("crc", "code", "interleave", "pack", "mod", "demod", "deinterleave")),
            *(f"{name}=null" for name in ("decode", "check", "evaluate.choose", "train.vary")),
            "codec.type=jpeg",
            "channel.type=at_capacity",
            "rewire=[codec -> channel -> picture]",
        ],
    ),
    "label": (
        "cifar10_backbone",
        [
            "train.steps=2",
            "source.name=digits",
            "classifier.widths=[8]",
            "blocks.mod={type: label_modulator, symbols: 5}",
            "blocks.channel={type: rayleigh, snr_db: 3}",
            "blocks.demod={type: label_demodulator, of: mod}",
            "rewire=[classifier -> mod -> channel -> demod -> accuracy]",
        ],
    ),
}
