"""Uses, power and Eb/N0 agree with a count that is made apart from the engine."""

import math

import pytest
from laws.chains import Chain, seeds
from laws.running import first_batch, line, margin, results_of_chain, run, unless_refused, wires

from linksim import LLR, Block, LinkError


@pytest.mark.parametrize("seed", seeds(60))
def test_channel_uses_and_power_are_those_of_all_transmissions(seed):
    chain, results = Chain(seed), results_of_chain(seed)
    assert results.value("channel_uses") == chain.uses, chain
    power, budget = results.row("tx_power"), chain.energy / chain.uses
    assert power.value == pytest.approx(budget, abs=margin(power) + 0.005 * budget), chain


@pytest.mark.parametrize("seed", seeds(24, lambda chain: not chain.hops[-1].shared))
def test_a_run_at_an_ebno_equals_the_run_at_its_esno(seed):
    chain = Chain(seed)
    snr_db = 2 + 10 * math.log10(chain.bits / chain.hops[-1].uses)
    by_ebno = run(chain.with_last_hop_at(ebno_db=2), frames=60)
    by_snr = run(chain.with_last_hop_at(snr_db=snr_db), frames=60)
    # The draws are the same, so only rounding parts the samples. A decoder would hide a small difference.
    channel = chain.hops[-1].channel
    first, second = (wires(each.link, first_batch(60))[channel, 0][0].samples for each in (by_ebno, by_snr))
    assert (first - second).norm() < 1e-3 * second.norm(), chain
    for found, expected in zip(by_ebno.select("ber"), by_snr.select("ber"), strict=True):
        assert found.value == pytest.approx(expected.value, abs=margin(expected) / 5), chain


@pytest.mark.parametrize("seed", seeds(6, lambda chain: chain.hops[-1].shared and chain.access != "uplink"))
def test_a_shared_signal_has_no_ebno(seed):
    chain = Chain(seed)
    with pytest.raises(LinkError, match="ebno_db"):
        run(chain.with_last_hop_at(ebno_db=2), frames=5)


class BothLooks(Block, type="laws_both_looks"):
    def forward(self, first: LLR, second: LLR) -> LLR:
        return LLR(first.values + second.values)


def test_two_looks_at_one_signal_are_paid_for_or_refused():
    noise, demodulator = {"type": "awgn", "snr_db": 0}, {"type": "soft_demodulator", "of": "mod"}
    flowgraph = line(
        {
            "source": {"type": "random_bits", "bits": 20},
            "pack": {"type": "bits_to_index", "size": 4},
            "mod": {"type": "qam", "order": 4},
            "decide": {"type": "hard_decision"},
        }
    )
    flowgraph["blocks"] |= {"a": noise, "b": noise, "early": demodulator, "late": demodulator}
    flowgraph["blocks"]["both"] = {"type": "laws_both_looks"}
    flowgraph["connect"][:1] = [
        "source -> pack -> mod -> a -> early",
        "mod -> b -> late",
        "early, late -> both -> decide",
    ]
    results = unless_refused(run, flowgraph)
    assert results is None or results.value("channel_uses") == 20
