import pytest
import torch
from helpers import BRIEF, REGROUPED, WSDC, assert_near, error_of

import linksim
from linksim import Bits, Index
from linksim.blocks import PSK, QAM, BitsToIndex, Demodulator, IndexToBits


def bit_link(bits, order, channel, frames):
    blocks = {
        "source": {"type": "random_bits", "bits": bits},
        "pack": {"type": "bits_to_index", "of": "mod"},
        "mod": {"type": "qam", "order": order},
        "channel": {"type": "awgn", **channel},
        "demod": {"type": "demodulator", "of": "mod"},
        "unpack": {"type": "index_to_bits", "of": "pack"},
        "ber": {"type": "bit_error_rate"},
    }
    connect = ["source -> pack -> mod -> channel -> demod -> unpack", "source, unpack -> ber"]
    return linksim.run({"blocks": blocks, "connect": connect, "evaluate": {"stop": {"trials": frames}}})


@pytest.mark.parametrize("modulator", [PSK(2), PSK(8), QAM(16), QAM(32), QAM(4096)], ids=lambda each: each.size)
@pytest.mark.parametrize("length", [1, 11, 12, 13])
def test_any_payload_makes_an_exact_noiseless_trip(modulator, length):
    bits, pack = torch.randint(2, (20, length)), BitsToIndex(modulator)
    assert torch.equal(IndexToBits(pack)(Demodulator(modulator)(modulator(pack(bits)))).values, bits)


def test_the_most_significant_bit_comes_first():
    assert IndexToBits()(Index(torch.tensor([[1, 6]]), 8)).values.tolist() == [[0, 0, 1, 1, 1, 0]]
    assert BitsToIndex(size=8)(torch.tensor([[0, 0, 1, 1]])).values.tolist() == [[1, 4]]


def test_a_size_that_is_no_power_of_two_stays_in_range():
    every = IndexToBits()(Index(torch.arange(16)[None], 16, torch.eye(16)[None]))
    index = BitsToIndex(size=10)(every)
    assert index.values.tolist() == [[*range(10), *range(2, 8)]]
    torch.testing.assert_close(index.soft[0], torch.eye(10)[index.values[0]])


def test_soft_bits_give_the_product_distribution():
    index = BitsToIndex(size=4)(Bits(torch.tensor([[1, 0]]), torch.tensor([[0.9, 0.2]])))
    torch.testing.assert_close(index.soft, torch.tensor([[[0.08, 0.02, 0.72, 0.18]]]))


def test_padding_is_not_counted_in_the_ber_and_does_not_change_the_power():
    results = bit_link(1, 16, {"snr_db": -100}, 20_000)
    assert_near(results.row("ber"), 0.5)
    assert results.value("tx_power") == pytest.approx(1)


def test_eb_n0_charges_the_padding_to_the_payload():
    # One bit in a QPSK symbol has half of the energy: 3 dB more Eb/N0 gives the same errors.
    assert_near(bit_link(1, 4, {"ebno_db": 7.0103}, 400_000).row("ber"), 0.012501)


@pytest.mark.parametrize(("size", "order", "uses"), [(16, 4, 32), (256, 16, 32), (16, 64, 11), (10, 8, 22)])
def test_the_codebook_size_need_not_be_the_order(size, order, uses):
    results = linksim.run(WSDC, BRIEF | REGROUPED | {"vq.size": size, "order": order})
    assert results.value("channel_uses") == uses


def test_a_link_through_bits_learns():
    overrides = BRIEF | REGROUPED | {"vq.size": 16, "order": 4, "train.steps": 120, "shaping": None}
    assert linksim.run(WSDC, overrides).value("accuracy") > 0.9


def test_mismatched_sizes_name_the_remedy():
    assert "index_to_bits" in error_of(WSDC, {"vq.size": 64, "shaping.target": "index"})
    assert "with of on both" in error_of(WSDC, REGROUPED | {"vq.size": 4, "order": 32, "from_symbols.of": None})
