"""No error rate rises with the SNR, and no link passes capacity."""

import itertools
import math

import pytest
from laws.chains import Chain, seeds
from laws.families import CHANNELS, CODES, IMPAIRMENTS, spec_of
from laws.links import HOST
from laws.running import line, margin, run

POINTS = [-5, 5, 15, 30, 70]


def assert_falls(results, metric="ber", context=None):
    for user in {row.user for row in results.select(metric)}:
        for lower, higher in itertools.combinations(results.select(metric, user=user), 2):
            assert higher.value <= lower.value + math.hypot(margin(lower), margin(higher)), context


def assert_falls_to_nothing(flowgraph, context=None):
    results = run(flowgraph, frames=100, sweep={"snr_db": POINTS})
    assert_falls(results, context=context)
    assert max(row.value for row in results.select("ber", snr_db=POINTS[-1])) < 0.01, context


def is_clean(chain):
    """Distortion and other users leave a floor, and noise can then move a symbol back to its own side."""
    return not (chain.impaired or chain.interferes)


@pytest.mark.parametrize("seed", sorted({*seeds(12, is_clean), *seeds(3, lambda x: is_clean(x) and x.access)}))
def test_the_errors_of_a_random_chain_fall_to_nothing(seed):
    assert_falls_to_nothing(Chain(seed).flowgraph, Chain(seed))


def host(**blocks):
    return line({name: spec for name, (spec, _) in HOST.items()} | blocks)


@pytest.mark.parametrize("name", [*CODES, *(name for name in CHANNELS if name not in IMPAIRMENTS)])
def test_so_do_those_of_every_code_and_channel(name):
    assert_falls_to_nothing(host(**{"code" if name in CODES else "channel": spec_of(name)}))


def entropy(p):
    return -sum(share * math.log2(share) for share in (p, 1 - p) if share > 0)


@pytest.mark.parametrize("seed", seeds(20, lambda chain: not chain.hops[-1].shared))
def test_no_hop_of_a_random_chain_passes_capacity(seed):
    """By the rate-distortion bound: a bit that arrives with error rate p takes 1 - H(p) bits of capacity."""
    chain, ebno_db = Chain(seed), -7
    hop = chain.hops[-1]
    snr, spec = 10 ** (ebno_db / 10) * chain.bits / hop.uses, chain.blocks[hop.channel]
    streams, antennas = spec.get("tx", 1), spec.get("rx", 1)
    capacity = hop.uses * streams * math.log2(1 + snr * antennas / streams)
    for row in run(chain.with_last_hop_at(ebno_db=ebno_db), frames=100).select("ber"):
        assert chain.bits * (1 - entropy(min(0.5, row.value + margin(row)))) <= capacity, chain


def test_a_punctured_polar_code_has_no_floor():
    code = {"type": "polar", "k": 265, "n": 640, "list_size": 1}
    flowgraph = host(source={"type": "random_bits", "bits": 265}, code=code, channel=spec_of("awgn"))
    assert run(flowgraph, {"vars.snr_db": 40}, frames=40).value("ber") == 0


def test_errors_do_not_rise_where_an_estimate_is_interpolated():
    blocks = {
        "source": {"type": "random_bits", "bits": 1080},
        "code": {"type": "ldpc", "rate": "3/4"},
        "pack": {"type": "bits_to_index", "size": 64},
        "mod": {"type": "qam", "order": 64},
        "pilots": {"type": "pilots", "every": 6},
        "channel": {"type": "tdl", "model": "C", "delay_spread": 3e-7, "subcarriers": 288, "snr_db": "$snr_db"},
        "estimate": {"type": "channel_estimator", "of": "pilots"},
        "demod": {"type": "soft_demodulator", "of": "mod"},
        "decoder": {"type": "channel_decoder", "of": "code"},
    }
    results = run(line(blocks), {"ber.type": "block_error_rate"}, frames=1000, sweep={"snr_db": [30, 60]})
    assert_falls(results)
