import dataclasses
import math

import pytest
import torch

import linksim
from linksim import LLR, Bits, LinkError, blocks
from linksim.blocks.coding.codes import Code
from linksim.blocks.modulation.bit_packing import bit_table
from linksim.simulator.numerics import devices


def by_enumeration(code, ratios, k):
    """Every payload, and its log-likelihood for each frame."""
    payloads = bit_table(2**k, ratios.device)
    signs = 2.0 * code(payloads).values - 1
    return payloads, (ratios.double()[:, None] * signs).clamp_max(0).sum(2)


@pytest.mark.parametrize(
    "code", [blocks.Repetition(7, rate="1/3"), blocks.Convolutional(7), blocks.Convolutional(7, None, "1/3", 3)]
)
def test_llrs_are_the_exact_posteriors(code):
    ratios = 2 * torch.randn(20, code.length_after(7))
    payloads, scores = by_enumeration(code, ratios, 7)
    ones, zeros = (scores.softmax(1) @ side.double() for side in (payloads, 1 - payloads))
    torch.testing.assert_close(
        blocks.SoftDecoder(code)(LLR(ratios)).values, (ones / zeros).log().float(), atol=1e-4, rtol=0
    )


@pytest.mark.parametrize("kernels", [{"cpu"}, set()])
def test_certain_bits_do_not_drown_the_others_in_viterbi(kernels, monkeypatch):
    monkeypatch.setattr(devices, "KERNEL_DEVICES", kernels)
    code = blocks.Convolutional(8, constraint_length=3)
    signs = 2.0 * code(torch.randint(2, (200, 8))).values - 1
    ratios = signs + torch.randn(signs.shape)
    ratios[:, ::7] = 1e10 * signs[:, ::7]
    payloads, scores = by_enumeration(code, ratios, 8)
    assert torch.equal(blocks.ChannelDecoder(code)(LLR(ratios)).values, payloads[scores.argmax(1)].int())


INNER = {"inner": {"type": "repetition"}, "first": {"type": "channel_decoder", "of": "inner"}}
BETWEEN = {
    "nothing": (INNER, "inner", "first"),
    "a wire of LLRs": (INNER | {"first": {"type": "soft_decoder", "of": "inner"}}, "inner", "first"),
    "an interleaver": (
        INNER | {"mix": {"type": "interleaver"}, "unmix": {"type": "deinterleaver", "of": "mix"}},
        "mix -> inner",
        "first -> unmix",
    ),
    "a CRC": (
        INNER | {"crc": {"type": "crc", "bits": 6}, "check": {"type": "crc_check", "of": "crc"}},
        "crc -> inner",
        "first -> check",
    ),
}


@pytest.mark.parametrize("between", BETWEEN)
def test_repetition_inside_ldpc_loses_nothing(between):
    """LDPC alone loses under 0.3% of its frames at this Eb/N0, and 79% behind hard decisions."""
    more, sending, receiving = BETWEEN[between]
    settings = {f"blocks.{name}": spec for name, spec in more.items()} | {
        "order": 4,
        "channel": {"type": "awgn", "ebno_db": 2},
        "rewire": [f"code -> {sending} -> pack", f"demod -> {receiving} -> decoder"],
        "evaluate": {"stop": {"trials": 2000}},
    }
    assert linksim.run("ldpc_qam", settings).value("bler") < 3e-3


def test_frames_of_several_lengths_keep_their_llrs():
    outer, inner, lengths = blocks.Repetition(), blocks.Convolutional(), torch.tensor([9, 4, 0, 6, 9])
    coded = inner(outer(Bits(torch.randint(2, (5, 9)), lengths=lengths)))
    heard = LLR(torch.randn(coded.values.shape), lengths=coded.lengths, header=coded.header)
    carried, wired = (
        blocks.SoftDecoder(outer)(kind(inner)(heard)) for kind in (blocks.ChannelDecoder, blocks.SoftDecoder)
    )
    assert torch.equal(carried.lengths, lengths)
    torch.testing.assert_close(carried.values, wired.values)


def test_bits_that_a_block_has_changed_lose_their_llrs():
    outer, inner = blocks.Repetition(), blocks.Repetition()
    coded = inner(outer(torch.zeros(1, 4, dtype=torch.int32)))
    bits = blocks.ChannelDecoder(inner)(2.0 * coded.values - 1)
    assert blocks.ChannelDecoder(outer)(dataclasses.replace(bits, values=1 - bits.values)).values.all()


def test_llrs_are_worked_out_only_when_asked_for():
    class Hard(blocks.Repetition):
        soft_decode = Code.soft_decode

    outer, inner = blocks.Repetition(), Hard()
    bits = blocks.ChannelDecoder(inner)(2.0 * inner(outer(torch.ones(1, 4))).values - 1)
    assert bits.values.all()
    with pytest.raises(LinkError, match="the decoder of Hard gives none"):
        blocks.ChannelDecoder(outer)(bits)


def test_a_deinterleaver_makes_up_no_llrs():
    interleaver = blocks.Interleaver()
    with pytest.raises(LinkError, match="gets hard bits"):
        blocks.Deinterleaver(interleaver)(interleaver(torch.ones(1, 4)))


@pytest.mark.parametrize(("k", "n", "flips"), [(200, 1700, 0.26), (512, 1024, 0.08), (1000, 1112, 0.005)])
def test_hard_bits_decode_as_if_their_error_rate_were_known(k, n, flips):
    code, bits = blocks.LDPC(k, n), torch.randint(2, (1000, k))
    heard = blocks.BinarySymmetric(flips)(code(bits))
    knowing, guessing = ((blocks.ChannelDecoder(code)(given).values != bits).any(1).sum() for given in heard)
    assert 20 < guessing < knowing + 3 * math.sqrt(knowing)
