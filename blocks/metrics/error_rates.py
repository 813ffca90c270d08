"""Symbol, bit and block error rates."""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from linksim.blocks.channels.flat import AWGN, Rayleigh, Rician
from linksim.blocks.metrics import theory
from linksim.blocks.modulation.bit_packing import bit_table
from linksim.blocks.modulation.constellations import PSKRing, QAMGrid
from linksim.blocks.modulation.modems import PSK, QAM, Demodulator
from linksim.blocks.receivers.equalizers import Equalizer
from linksim.simulator.common.errors import LinkError
from linksim.simulator.graph.node import Node, Values
from linksim.simulator.numerics.arithmetic import look_up
from linksim.simulator.protocol.block import Block
from linksim.simulator.protocol.ports import Bits, Index, describe
from linksim.simulator.protocol.tallies import Rate


class PlainLink(NamedTuple):
    modulator: QAM | PSK
    snr: float
    k_factor: float


def plain_link(metric: Node, sample: Values) -> PlainLink | None:
    """What lies between a metric's two inputs, if it is just modulator, channel and demodulator."""
    for sent, received in (metric.taps, metric.taps[::-1]):
        if type(received.node.block) is not Demodulator:
            continue
        (channel,) = received.node.producers
        if type(channel.block) is Equalizer:
            (channel,) = channel.producers
        if type(channel.block) not in (AWGN, Rayleigh, Rician):
            continue
        (modulator,) = channel.producers
        if type(modulator.block) in (QAM, PSK) and modulator is received.node.of and modulator.taps == [sent]:
            assert isinstance(modulator.block, QAM | PSK)
            assert isinstance(channel.block, AWGN | Rayleigh)
            variance = channel.block.noise_variance(*channel.read_inputs(sample))
            k_factor = getattr(channel.block, "k_factor", math.inf)
            return PlainLink(modulator.block, 1 / variance, k_factor) if variance else None
    return None


def _exact_rates(metric: Node, sample: Values) -> theory.ErrorRates | None:
    link = plain_link(metric, sample)
    if link is None or not isinstance(link.modulator.constellation, QAMGrid | PSKRing):
        return None
    return theory.error_rates(link.modulator.constellation, link.snr, link.k_factor, link.modulator.usage.numpy())


def require_comparable(sent: Index | Bits, received: Index | Bits) -> None:
    sizes = {each.size for each in (sent, received) if isinstance(each, Index) and each.size}
    if type(sent) is not type(received) or sent.values.shape != received.values.shape or len(sizes) > 1:
        first, second = (f"{type(each).__name__} {describe(each)}" for each in (sent, received))
        raise LinkError(
            f"{first} cannot be compared with {second}. "
            "Wire both from the same stage, and give index_to_bits its of so that it drops the padding."
        )


def _differences(sent: Index | Bits, received: Index | Bits) -> Tensor:
    require_comparable(sent, received)
    return (sent.values.int() ^ received.values.int()).clamp_max_(1).sum(1, dtype=torch.int32)


class SymbolErrorRate(Block, type="symbol_error_rate"):
    """The fraction of indices that arrive changed."""

    def forward(self, sent: Index, received: Index) -> Rate:
        return Rate(_differences(sent, received), sent.values.shape[1])

    def closed_form(self, node: Node, sample: Values) -> float | None:
        return rates.ser if (rates := _exact_rates(node, sample)) else None


class BitErrorRate(Block, type="bit_error_rate"):
    """The fraction of bits that arrive changed. Indices are compared by the bits of their labels."""

    def build(self, sent: Index | Bits, received: Index | Bits) -> None:
        size = (sent.size or received.size) if isinstance(sent, Index) and isinstance(received, Index) else 2
        if size is None:
            raise LinkError("this needs the size of the alphabet: pass Index(values, size).")
        self.width = (size - 1).bit_length()
        ones = bit_table(2**self.width, sent.values.device).sum(1, dtype=torch.int32)
        self.ones = torch.nn.Buffer(ones, persistent=False)

    def forward(self, sent: Bits | Index, received: Bits | Index) -> Rate:
        require_comparable(sent, received)
        changed = sent.values.int() ^ received.values.int()
        errors = look_up(self.ones, changed).sum(1, dtype=torch.int32)
        return Rate(errors, changed.shape[1] * self.width)

    def closed_form(self, node: Node, sample: Values) -> float | None:
        return rates.ber if (rates := _exact_rates(node, sample)) else None


class BlockErrorRate(Block, type="block_error_rate"):
    """The fraction of frames with at least one error, or that the receiver rejected by their CRC."""

    def forward(self, sent: Bits | Index, received: Bits | Index) -> Rate:
        failed = _differences(sent, received) > 0
        for each in (sent, received):
            if isinstance(each, Bits) and each.valid is not None:
                failed |= ~each.valid
        return Rate(failed)
