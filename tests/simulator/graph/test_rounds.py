"""Rounds with early leaving, and shared weights."""

import pytest
import torch
from helpers import BRIEF, TOIB, assert_near
from scipy import stats

import linksim
from linksim import Block, Features, Logits


def arq(rounds, combining, snr_db=2):
    """BPSK frames of 8 bits and a CRC of 24."""
    attempt = {
        "ports": {"inputs": ["signal", "before"], "outputs": ["total", "bits"]},
        "blocks": {
            "slot": {"type": "transmit"},
            "channel": {"type": "awgn", "snr_db": snr_db},
            "demod": {"type": "soft_demodulator", "of": "mod"},
            "sum": {"type": "llr_sum"},
            "decide": {"type": "hard_decision"},
            "check": {"type": "crc_check", "of": "crc"},
        },
        "connect": [
            "signal -> slot -> channel -> demod -> sum -> total",
            "before -> sum.earlier",
            "sum -> decide -> check -> bits",
        ],
    }
    return {
        "vars": {"rounds": rounds},
        "subgraphs": {"attempt": attempt},
        "blocks": {
            "source": {"type": "random_bits", "bits": 8},
            "crc": {"type": "crc", "bits": 24},
            "pack": {"type": "bits_to_index", "of": "mod"},
            "mod": {"type": "psk", "order": 2},
            "arq": {
                "type": "attempt",
                "repeat": {"rounds": "$rounds", "until": "bits", "carry": {"before": "total"} if combining else {}},
            },
            "bler": {"type": "block_error_rate"},
            "rate": {"type": "throughput"},
        },
        "connect": ["source -> crc -> pack -> mod -> arq", "source, arq.bits -> bler, rate"],
        "evaluate": {"stop": {"trials": 20_000}},
    }


def frame_errors(snr):
    return 1 - (1 - stats.norm.sf((2 * snr) ** 0.5)) ** 32


def test_an_example_pays_only_for_its_rounds_and_their_number_can_be_swept():
    results, failure = linksim.run(arq(2, False), {"evaluate.sweep.rounds": [1, 2, 4]}), frame_errors(10**0.2)
    for rounds in (1, 2, 4):
        assert_near(results.row("bler", rounds=rounds), failure**rounds)
        assert results.value("channel_uses", rounds=rounds) == pytest.approx(
            32 * (1 - failure**rounds) / (1 - failure), rel=0.02
        )
        assert_near(results.row("rate", rounds=rounds), 8 * (1 - failure) / 32)
        assert results.value("tx_power", rounds=rounds) == pytest.approx(1)


def test_a_carried_port_combines_the_rounds():
    # At this SNR hardly a frame passes the first round and would have failed the second.
    assert_near(linksim.run(arq(2, True, snr_db=-1)).row("bler"), frame_errors(2 * 10**-0.1) * 0.99)


def test_a_round_that_no_example_reaches_costs_nothing_and_has_no_rows():
    results = linksim.run(arq(3, True, snr_db=30), {"evaluate.stop.trials": 100}, out="out")
    assert (results.value("channel_uses"), results.value("bler")) == (32, 0)
    assert {row.metric for row in results.rows if "failed" in row.metric} == {"arq_1_check.failed"}


def test_copies_share_one_set_of_weights():
    results = linksim.run(TOIB, BRIEF | {"decoder.shared_weights": True}, out="out")
    link = results.link
    assert link["decoder", 1].head.weight is link["decoder", 2].head.weight
    assert not torch.equal(link["encoder", 1].head[-1].weight, link["encoder", 2].head[-1].weight)
    assert linksim.run("out/resolved.yaml", {"train.from": "out"}).rows == results.rows
    assert linksim.run(TOIB, BRIEF, out="out").rows != results.rows


class Sure(Block, type="test_sure"):
    def forward(self, logits: Logits) -> Features:
        return logits.softmax(1).amax(1, keepdim=True) - 0.8


class Accumulate(Block, type="test_accumulate"):
    def forward(self, features: Features, earlier: Features | None = None) -> Features:
        return features if earlier is None else (features + earlier) / 2


def test_a_classifier_that_is_unsure_asks_again_with_the_same_weights():
    look = {
        "vars": {"snr_db": 0},
        "ports": {"inputs": ["signal", "before"], "outputs": ["logits", "total", "sure"]},
        "blocks": {
            "channel": {"type": "awgn", "snr_db": "$snr_db"},
            "demod": {"type": "analog_demodulator", "of": "mod"},
            "add": {"type": "test_accumulate"},
            "decoder": {"type": "classifier", "of": "source"},
            "judge": {"type": "test_sure"},
        },
        "connect": [
            "signal -> channel -> demod -> add -> total, decoder",
            "before -> add.earlier",
            "decoder -> logits, judge",
            "judge -> sure",
        ],
    }
    flowgraph = {
        "vars": {"snr_db": 3},
        "subgraphs": {"look": look},
        "blocks": {
            "source": {"type": "dataset"},
            "encoder": {"type": "encoder", "shape": [4, 2]},
            "mod": {"type": "analog_modulator"},
            "looks": {
                "type": "look",
                "snr_db": "$snr_db",
                "repeat": {"rounds": 3, "carry": {"before": "total"}, "until": "sure"},
            },
            "task": {"type": "cross_entropy"},
            "accuracy": {"type": "accuracy"},
        },
        "connect": ["source.image -> encoder -> mod -> looks", "looks, source.label -> task, accuracy"],
        "train": {"steps": 120, "lr": 3e-3},
        "evaluate": {"sweep": {"snr_db": [-3, 20]}},
    }
    results = linksim.run(flowgraph)
    assert results.link["looks_1_decoder"].head.weight is results.link["looks_3_decoder"].head.weight
    assert 4 < results.value("channel_uses", snr_db=20) < results.value("channel_uses", snr_db=-3) < 12
    assert results.value("accuracy", snr_db=20) > 0.9


class Ragged(linksim.Source, type="test_ragged"):
    def forward(self, batch: linksim.Batch) -> linksim.Bits:
        return linksim.Bits(torch.randint(2, (batch.size, 200)), lengths=torch.randint(1, 201, (batch.size,)))


@pytest.mark.parametrize("seed", range(4))
def test_rounds_that_frames_of_many_lengths_all_leave(seed):
    change = {
        "source": {"type": "test_ragged"},
        "mod.order": 8,
        "run.seed": seed,
        "evaluate": {"batch": 3, "stop": {"trials": 60}},
    }
    assert linksim.run(arq(8, True, snr_db=14), change).value("bler") == 0
