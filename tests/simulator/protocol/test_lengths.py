"""Examples of different lengths, through blocks that know nothing of them."""

import numpy as np
import pytest
import torch
from helpers import assert_near, error_of, uncoded
from scipy import stats

import linksim
from linksim import LLR, Batch, Bits, Rate, Ratio, Source, blocks
from linksim.simulator.evaluation.counters import counter_for

LENGTHS = [0, 13, 40, 40, 97]


class Uneven(Source, type="test_uneven"):
    def __init__(self, by: str = "example") -> None:
        super().__init__()
        self.by = by

    def forward(self, batch: Batch) -> Bits:
        if self.by == "batch":
            return Bits(torch.randint(2, (batch.size, int(torch.randint(20, 200, ())))), uniform=True)
        lengths = torch.tensor(LENGTHS)[torch.arange(batch.start, batch.start + batch.size) % len(LENGTHS)]
        return Bits(torch.randint(2, (batch.size, max(LENGTHS))), uniform=True, lengths=lengths)


def chain(by="example", trials=2000, **stages):
    row = {"source": {"type": "test_uneven", "by": by}, **stages}
    meters = {"ber": {"type": "bit_error_rate"}, "bler": {"type": "block_error_rate"}}
    last = "channel.bits" if list(row)[-1] == "channel" else list(row)[-1]
    return {
        "blocks": row | meters,
        "connect": [" -> ".join(row), f"source, {last} -> ber, bler"],
        "evaluate": {"batch": 50, "stop": {"trials": trials}},
    }


@pytest.mark.parametrize("by", ["batch", "example"])
def test_a_rate_is_a_ratio_of_two_sums(by):
    results = linksim.run(chain(by, channel={"type": "binary_symmetric", "probability": 0.1}))
    assert_near(results.row("ber"), 0.1)
    assert by == "batch" or results.value("channel_uses") == pytest.approx(np.mean(LENGTHS))


def test_an_absent_example_is_no_block():
    results = linksim.run(chain(trials=5000, channel={"type": "binary_symmetric", "probability": 0.02}))
    assert_near(results.row("bler"), np.mean([1 - 0.98**length for length in LENGTHS if length]))


@pytest.mark.parametrize("by", ["batch", "example"])
@pytest.mark.parametrize("code", ["ldpc", "convolutional", "repetition"])
def test_a_whole_link_takes_each_frame_at_its_own_length(code, by):
    stages = {
        "crc": {"type": "crc"},
        "code": {"type": code},
        "mix": {"type": "interleaver"},
        "pack": {"type": "bits_to_index", "of": "mod"},
        "mod": {"type": "qam", "order": 64},
        "pilots": {"type": "pilots", "every": 5},
        "air": {"type": "rayleigh", "snr_db": 80},
        "estimate": {"type": "channel_estimator", "of": "pilots"},
        "demod": {"type": "soft_demodulator", "of": "mod"},
        "unmix": {"type": "deinterleaver", "of": "mix"},
        "decode": {"type": "channel_decoder", "of": "code"},
        "check": {"type": "crc_check", "of": "crc"},
    }
    results = linksim.run(chain(by, 200, **stages))
    assert (results.value("bler"), results.value("check.failed")) == (0, 0)
    assert results.value("tx_power") == pytest.approx(1, abs=0.03)
    if by == "example":
        symbols = [-(-2 * (length + 16 + 6 * (code == "convolutional")) // 6) * bool(length) for length in LENGTHS]
        assert results.value("channel_uses") == pytest.approx(np.mean([count - -count // 4 for count in symbols]))


def test_eb_n0_holds_for_each_length():
    stages = {
        "pack": {"type": "bits_to_index", "of": "mod"},
        "mod": {"type": "psk", "order": 2},
        "air": {"type": "awgn", "ebno_db": 2},
        "demod": {"type": "demodulator", "of": "mod"},
        "bits": {"type": "index_to_bits", "of": "pack"},
    }
    assert_near(linksim.run(chain(**stages)).row("ber"), stats.norm.sf((2 * 10**0.2) ** 0.5))


def test_a_loss_counts_each_item_once_and_no_padding():
    lengths, logits, bits = torch.tensor([5, 0, 2]), torch.randn(3, 5, requires_grad=True), torch.randint(2, (3, 5))
    loss = blocks.BinaryCrossEntropy()(LLR(logits, lengths=lengths), Bits(bits, lengths=lengths)).value
    kept = torch.arange(5) < lengths[:, None]
    torch.testing.assert_close(
        loss, torch.nn.functional.binary_cross_entropy_with_logits(logits[kept], bits[kept].float())
    )
    assert torch.equal(torch.autograd.grad(loss, logits)[0] != 0, kept)


@pytest.mark.parametrize("kind", [Rate, Ratio])
def test_the_interval_of_a_ratio_covers_its_value(kind):
    random, covered = np.random.default_rng(0), []
    for _ in range(600):
        chances = random.choice([4, 30, 300], 200)
        events = random.binomial(chances, random.beta(2, 18, 200))
        counter = counter_for(tally := kind(torch.from_numpy(events), torch.from_numpy(chances)), None)
        counter.add(tally, 0)
        _, low, high = counter.estimates()[()]
        covered.append(low <= 0.1 <= high)
    assert 0.92 <= np.mean(covered) <= 0.99


SLOTS = {"source__copies": 2, "blocks.slots": {"type": "time_sharing"}, "rewire": ["mod -> slots -> channel"]}


def test_symbols_outside_a_slot_are_no_errors():
    results = uncoded(10, **SLOTS)
    for user in (1, 2):
        assert_near(results.row("ser", user=user), 0.22203)
        assert_near(results.row("ber", user=user), 0.05899)


def test_a_code_across_a_slot_is_refused():
    slots = {"source.copies": 2, "blocks.slots": {"type": "time_sharing"}, "rewire": ["mod -> slots -> channel"]}
    assert "part of each was never sent" in error_of("ldpc_qam", slots)
    uncoded_bits = slots | {"code": None, "decoder": {"type": "hard_decision"}, "evaluate": {"sweep": {"snr_db": [10]}}}
    results = linksim.run("ldpc_qam", uncoded_bits | {"rewire": [*slots["rewire"], "source -> pack"]})
    assert_near(results.row("ber", user=2), 0.05899)


class Filled(linksim.Block, type="test_filled"):
    reads_lengths = True

    def forward(self, bits: Bits) -> Bits:
        return Bits(bits.values, uniform=True)


def test_frames_that_are_filled_up_keep_their_payloads():
    flowgraph = chain(filled={"type": "test_filled"}, channel={"type": "binary_symmetric", "probability": 0})
    flowgraph["blocks"] |= {"ber": {"type": "throughput"}, "bler": None}
    flowgraph["connect"][-1] = "filled, channel.bits -> ber"
    assert linksim.run(flowgraph).value("ber") == pytest.approx(np.mean(LENGTHS) / max(LENGTHS))


def test_a_lost_frame_is_a_block_error_and_no_score_leaves_it_out():
    sent = Bits(torch.ones(4, 8, dtype=torch.int32), lengths=torch.tensor([8, 8, 8, 0]))
    received = Bits(sent.values, lengths=torch.tensor([8, 0, 8, 0]))
    errors = blocks.BlockErrorRate()(sent, received)
    assert (errors.values.tolist(), errors.lengths.tolist()) == ([False, True, False, False], [1, 1, 1, 0])
    with pytest.raises(linksim.LinkError, match="received lacks examples"):
        blocks.BitErrorRate()(sent, received)
