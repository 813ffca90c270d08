"""Putting a known scalar or an equaliser into a chain changes no decision."""

import pytest
import torch
from laws.chains import Chain, seeds
from laws.families import CHANNELS, IMPAIRMENTS, spec_of
from laws.links import HOST
from laws.running import first_batch, line, results_of_chain, run, unless_refused, wires

from linksim import Block, Signal


class Scalar(Block, type="laws_scalar"):
    def __init__(self, real: float, imaginary: float = 0.0) -> None:
        super().__init__()
        self.factor = complex(real, imaginary) if imaginary else real

    def forward(self, signal: Signal) -> Signal:
        return signal.scaled(signal.samples.new_tensor(self.factor) if self.factor.imag else self.factor)


GUESTS = [
    {"type": "equalizer", "method": "mmse"},
    {"type": "equalizer", "method": "zf"},
    {"type": "laws_scalar", "real": -0.02, "imaginary": 0.05},
    {"type": "laws_scalar", "real": 30},
]


def assert_same_decisions(first, second, name, context):
    """Those of a demodulator: a decoder that fails turns rounding into many other bits."""
    plain, changed = (wires(results.link, first_batch()) for results in (first, second))
    sic_decodes = any(node.block.settled().get("method") == "decode" for node in first.link.nodes)
    for key in (key for key in plain if key[0] == name):
        same = torch.isclose(plain[key][0].values.float(), changed[key][0].values.float(), rtol=1e-2, atol=1e-3)
        assert same.float().mean() > (0.98 if sic_decodes else 0.998), context


def is_demodulator(kind):
    return kind.endswith("demodulator")


def has_sic(chain):
    return any(spec["type"] == "sic" for spec in chain.blocks.values())


@pytest.mark.parametrize("seed", sorted({*seeds(14), *seeds(4, lambda x: has_sic(x) and x.access == "uplink")}))
def test_on_the_way_to_a_demodulator_of_a_random_chain(seed):
    chain = Chain(seed)
    names, types = list(chain.blocks), [spec["type"] for spec in chain.blocks.values()]
    last = chain.pick([place for place, kind in enumerate(types) if is_demodulator(kind)])
    cases = [(last, chain.pick(GUESTS))]
    cases += [(last - 1, guest) for guest in GUESTS[1:3] if types[last - 1] == "sic"]
    # A relay's own scale undoes a positive number. Any other would turn the signal against the next hop's noise.
    relays = [names.index(name) for name in chain.relays if chain.blocks[name]["per"] == "average"]
    cases += [
        (place, GUESTS[3]) for place in relays if place < last and not any(map(is_demodulator, types[place:last]))
    ]
    for place, guest in cases:
        changed = run(line(chain.blocks, names[place - 1], guest))
        assert_same_decisions(results_of_chain(seed), changed, names[last], f"{guest} before {names[place]}: {chain}")


def host(channel):
    return {name: spec for name, (spec, _) in HOST.items()} | {"channel": channel}


@pytest.mark.parametrize("channel", CHANNELS)
def test_after_every_channel(channel):
    blocks = host(spec_of(channel) | {"snr_db": 0})
    plain = run(line(blocks))
    for guest in GUESTS:
        assert_same_decisions(plain, run(line(blocks, "channel", guest)), "demod", guest)


@pytest.mark.parametrize("noisy", ["awgn", *IMPAIRMENTS])
def test_an_equaliser_cannot_come_before_the_noise(noisy):
    """It would undo the fade for nothing."""
    blocks = line(host({"type": "rayleigh", "snr_db": "noiseless"}), "channel", spec_of(noisy))
    early = {"blocks.early": {"type": "equalizer"}, "rewire": ["channel -> early -> guest"]}
    assert unless_refused(run, blocks, early) is None


@pytest.mark.parametrize("noisy", ["awgn", *IMPAIRMENTS])
def test_nor_can_the_one_inside_mimo(noisy):
    assert unless_refused(run, line(host({"type": "mimo", "snr_db": 90}), "channel", spec_of(noisy))) is None
