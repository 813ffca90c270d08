import numpy as np
import pytest
import torch
from helpers import BRIEF, MODEMS, WSDC, error_of, through
from scipy import stats

import linksim
from linksim import LLR, blocks
from linksim.blocks.base.sionna_adapter import library

K = 40
CODES = {
    "ldpc": lambda: blocks.LDPC(K),
    "flooding": lambda: blocks.LDPC(K, rate="2/3", schedule="flooding", iterations=5),
    "polar": lambda: blocks.Polar(K, list_size=2),
    "convolutional": lambda: blocks.Convolutional(K, constraint_length=4),
    "repetition": lambda: blocks.Repetition(K, rate="1/3"),
}


@pytest.mark.parametrize("length", [1, K - 1, K, K + 1])
@pytest.mark.parametrize("name", CODES)
def test_every_modem_and_code_make_an_exact_noiseless_trip(name, length):
    for scheme, order in MODEMS:
        bits = torch.randint(2, (3, length))
        assert torch.equal(through(CODES[name](), scheme(order), bits), bits.int()), (scheme, order)


@pytest.mark.parametrize("rate", ["1/5", "1/4", "1/3", "1/2", "2/3", "3/4"])
@pytest.mark.parametrize("k", [12, 100, 293, 1001, 3824, 3841, 8448])
def test_ldpc_encodes_as_sionna_does_and_decodes_at_every_size(k, rate):
    from sionna.phy.fec.ldpc import LDPC5GEncoder

    code, bits = blocks.LDPC(rate=rate), torch.randint(2, (2, k))
    coded = code(bits).values
    size, n = code.sizes(k)
    parts = torch.nn.functional.pad(bits, (0, -k % size)).view(-1, size)
    assert torch.equal(coded, LDPC5GEncoder(size, n, device="cpu")(parts.float()).reshape(2, -1).int())
    assert torch.equal(blocks.ChannelDecoder(code)(LLR(coded * 20.0 - 10)).values, bits.int())


def sionna_block_errors(encoder, decoder, k, bits_per_symbol, snr_db, frames):
    from sionna.phy import channel, config, mapping

    config.seed = 1
    variance = torch.tensor(10 ** (-snr_db / 10))
    bits = mapping.BinarySource(device="cpu")([frames, k])
    sent = mapping.Mapper("qam", bits_per_symbol, device="cpu")(encoder(bits))
    heard = channel.AWGN(device="cpu")(sent, variance)
    ratios = mapping.Demapper("app", "qam", bits_per_symbol, device="cpu")(heard, variance)
    return int((decoder(ratios) != bits).any(1).sum())


def block_error_rate(code, k, n, order, snr_db, frames):
    settings = {"k": k, "n": n, "order": order, "evaluate.sweep.snr_db": [snr_db], "evaluate.stop": {"trials": frames}}
    return linksim.run("ldpc_qam", settings | {f"code.{key}": value for key, value in code.items()}).row("bler")


def assert_intervals_meet(row, errors, frames):
    theirs = stats.binomtest(errors, frames).proportion_ci()
    assert row.low <= theirs.high
    assert theirs.low <= row.high
    assert 0.05 < row.value < 0.6


@pytest.mark.parametrize(("schedule", "iterations", "frames"), [("flooding", 10, 1000), ("layered", 6, 1000)])
def test_ldpc_block_errors_agree_with_sionna(schedule, iterations, frames):
    from sionna.phy.fec import ldpc

    encoder = ldpc.LDPC5GEncoder(100, 200, num_bits_per_symbol=4, device="cpu")
    decoder = ldpc.LDPC5GDecoder(encoder, num_iter=iterations, cn_schedule=schedule, device="cpu")
    row = block_error_rate({"schedule": schedule, "iterations": iterations}, 100, 200, 16, 6.5, 2 * frames)
    assert_intervals_meet(row, sionna_block_errors(encoder, decoder, 100, 4, 6.5, frames), frames)


def test_polar_block_errors_agree_with_sionna():
    from sionna.phy.fec import polar

    encoder = polar.Polar5GEncoder(32, 64, device="cpu")
    decoder = polar.Polar5GDecoder(encoder, "SCL", 8, device="cpu")
    row = block_error_rate({"type": "polar"}, 32, 64, 4, 2, 2000)
    assert_intervals_meet(row, sionna_block_errors(encoder, decoder, 32, 2, 2, 2000), 2000)


@pytest.mark.parametrize(("rate", "constraint_length"), [(1 / 2, 3), (1 / 2, 7), (1 / 3, 8)])
def test_convolutional_coding_equals_sionnas(rate, constraint_length):
    from sionna.phy.fec import conv

    encoder = conv.ConvEncoder(rate=rate, constraint_length=constraint_length, terminate=True, device="cpu")
    code, bits = blocks.Convolutional(rate=rate, constraint_length=constraint_length), torch.randint(2, (200, 150))
    coded = code(bits).values
    assert torch.equal(coded, encoder(bits.float()).int())
    noisy = 2.0 * coded - 1 + 1.2 * torch.randn(coded.shape)
    decoded = blocks.ChannelDecoder(code)(LLR(noisy)).values
    assert (decoded != bits).any()
    assert torch.equal(decoded, conv.ViterbiDecoder(encoder=encoder, device="cpu")(noisy).int())


@pytest.mark.parametrize(("k", "n", "paths", "snr_db"), [(100, 200, 8, 1), (40, 150, 4, -2), (60, 80, 1, 6)])
def test_polar_decoding_fails_on_the_frames_that_sionnas_fails_on(k, n, paths, snr_db):
    from sionna.phy.fec import polar

    code, bits, variance = blocks.Polar(k, n, list_size=paths), torch.randint(2, (500, k)), 10 ** (-snr_db / 10)
    ratios = 2 / variance * (2.0 * code(bits).values - 1 + variance**0.5 * torch.randn(500, n))
    decoder = polar.Polar5GDecoder(polar.Polar5GEncoder(k, n, device="cpu"), "SCL", paths, device="cpu")
    ours, theirs = (
        (each != bits).any(1) for each in (blocks.ChannelDecoder(code)(LLR(ratios)).values, decoder(ratios))
    )
    assert theirs.sum() > 25
    assert (ours != theirs).sum() < 0.15 * theirs.sum()


def test_convolutional_coding_agrees_with_commpy():
    from commpy.channelcoding import convcode

    # 15 and 13 in octal are Sionna's 1101 and 1011. CommPy reads a polynomial from its lowest bit.
    trellis = convcode.Trellis(np.array([3]), np.array([[0o13, 0o15]]))
    code, bits = blocks.Convolutional(constraint_length=4), torch.randint(2, (30, 40))
    coded = code(bits).values
    assert np.array_equal(coded, [convcode.conv_encode(each, trellis) for each in bits.numpy()])
    noisy = 2.0 * coded - 1 + 0.95 * torch.randn(coded.shape)
    noisy[:, -6:] = 9.0 * (2 * coded[:, -6:] - 1)  # CommPy does not use that the code ends in state 0.
    ours = blocks.ChannelDecoder(code)(LLR(noisy)).values.numpy()
    theirs = np.array([convcode.viterbi_decode(each, trellis, 43, "unquantized")[:40] for each in noisy.numpy()])
    assert 10 < (ours != bits.numpy()).sum() < 200
    assert np.array_equal(ours, theirs)


def test_repetition_meets_the_closed_form():
    settings = {"code": {"type": "repetition", "rate": "1/4"}, "order": 4, "evaluate.sweep.snr_db": [0]}
    row = linksim.run("ldpc_qam", settings | {"evaluate.stop": {"trials": 500}}).row("ber")
    assert row.value == pytest.approx(stats.norm.sf(2), rel=0.05)


def test_ebno_charges_the_code_and_its_padding():
    link = linksim.run(
        "ldpc_qam", {"source.bits": 513, "channel": {"type": "awgn", "ebno_db": "$snr_db"}, "evaluate.stop.trials": 1}
    ).link
    (signal,) = link.sample["channel", 0]
    assert signal.uses == 512
    assert signal.noise_variance == pytest.approx(512 / 513 / 10**0.7)


CODED_WSDC = {
    "vq.estimator": "classic",
    "shaping.target": "index",
    "ser": None,
    "demod.type": "soft_demodulator",
    "blocks.bits": {"type": "index_to_bits"},
    "blocks.code": {"type": "ldpc"},
    "blocks.pack": {"type": "bits_to_index", "of": "mod"},
    "blocks.decode": {"type": "channel_decoder", "of": "code"},
    "blocks.indices": {"type": "bits_to_index", "of": "vq"},
    "rewire": ["vq -> bits -> code -> pack -> mod", "demod -> decode -> indices -> lookup"],
}


def test_a_coded_learned_link_takes_32_uses_and_trains_with_the_classic_estimator():
    results = linksim.run(WSDC, BRIEF | CODED_WSDC | {"train.steps": 60})
    assert results.value("channel_uses") == 32
    assert results.value("accuracy") > 0.85


def test_check_says_where_a_code_stops_the_gradient():
    message = error_of(WSDC, CODED_WSDC | {"vq.estimator": "chain"})
    assert "it stops at code" in message
    assert "estimator: classic" in message


@pytest.mark.parametrize(
    ("code", "limit"),
    [
        ({"type": "ldpc", "k": 11}, "k from 12 to 8448"),
        ({"type": "ldpc", "k": 9000}, "k from 12 to 8448"),
        ({"type": "ldpc", "k": 4000, "rate": 0.25}, "to 3840"),
        ({"type": "ldpc", "rate": 0.99}, "rates up to 0.95"),
        ({"type": "ldpc", "k": 100, "rate": 0.95}, "needs n of at least 1"),
        ({"type": "ldpc", "rate": "3/2"}, "up to 1"),
        ({"type": "polar", "k": 30, "n": 32}, "n of at least 41"),
        ({"type": "convolutional", "rate": "3/4"}, "rate 1/2 or 1/3"),
        ({"type": "repetition", "rate": 0.4}, "rates 1, 1/2"),
    ],
    ids=str,
)
def test_check_refuses_a_code_that_does_not_exist(code, limit):
    assert limit in error_of("ldpc_qam", {"code": code})


def test_a_warning_of_sionnas_reaches_the_user():
    with pytest.warns(UserWarning, match="948/1024"), library.building():
        library.phy().fec.ldpc.LDPC5GEncoder(940, 1000, device="cpu")


@pytest.mark.parametrize(("length", "expected"), [(16, 0x31C3), (24, 0xCDE703)])
def test_a_crc_has_its_catalogued_check_value_and_marks_damage(length, expected):
    """CRC-16/XMODEM and CRC-24/LTE-A of the text 123456789."""
    crc = blocks.CRC(length)
    coded = crc(torch.from_numpy(np.unpackbits(np.frombuffer(b"123456789", np.uint8)))[None]).values
    assert int("".join(map(str, coded[0, 72:].tolist())), 2) == expected
    damaged = torch.cat([coded, coded ^ torch.eye(72 + length, dtype=torch.int32)])
    assert blocks.CRCCheck(crc)(damaged).bits.valid.tolist() == [True] + [False] * (72 + length)


@pytest.mark.parametrize("rows", [None, 1, 4, 7])
def test_an_interleaver_is_undone(rows):
    interleaver, places = blocks.Interleaver(rows), torch.arange(30)[None]
    mixed = interleaver(places).values
    assert torch.equal(blocks.Deinterleaver(interleaver)(mixed.float()).values, places.float())
    assert torch.equal(mixed, places) == (rows == 1)
    assert rows != 4 or mixed[0, :5].tolist() == [0, 8, 16, 24, 1]


def test_bit_channels_have_their_rates_and_llrs():
    bits = torch.randint(2, (400, 500))
    flipped, erased = blocks.BinarySymmetric(0.1)(bits), blocks.BinaryErasure(0.3)(bits)
    assert (flipped.bits.values != bits).float().mean() == pytest.approx(0.1, rel=0.03)
    torch.testing.assert_close(flipped.llr.values, (2.0 * flipped.bits.values - 1) * np.log(9))
    kept = erased.llr.values != 0
    assert kept.float().mean() == pytest.approx(0.7, rel=0.01)
    assert torch.equal((erased.llr.values > 0)[kept], bits[kept] == 1)


def test_erasures_never_pass_for_a_decoded_frame():
    """With every LLR at 0 all checks hold at once, and the result is no better than a guess."""
    erasure = {"snr_db": 0, "mod": None, "pack": None, "demod": None, "rewire": ["code -> channel -> decoder"]}
    erasure |= {"evaluate": {"sweep": {"snr_db": [0.3, 0.45, 1]}, "stop": {"trials": 200}}}
    results = linksim.run("ldpc_qam", erasure | {"channel": {"type": "binary_erasure", "probability": "$snr_db"}})
    assert [results.value("bler", snr_db=each) for each in (0.3, 1)] == [0, 1]
    assert results.value("channel_uses", snr_db=1) == 1024
