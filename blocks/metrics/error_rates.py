"""Symbol, bit and block error rates."""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from linksim.blocks.channels.flat import AWGN, Rayleigh, Rician
from linksim.blocks.metrics import theory
from linksim.blocks.modulation.bit_packing import bit_table
from linksim.blocks.modulation.constellations import PSKRing, QAMGrid
from linksim.blocks.modulation.demodulators import Demodulator
from linksim.blocks.modulation.joint_detection import joint_decisions
from linksim.blocks.modulation.modulators import PSK, QAM, Modulator
from linksim.blocks.receivers.equalizers import Equalizer
from linksim.simulator.common.errors import LinkError
from linksim.simulator.numerics.arithmetic import inverse, look_up
from linksim.simulator.protocol.block import Block
from linksim.simulator.protocol.lengths import by_length
from linksim.simulator.protocol.ports import Bits, Index, Ledger, Signal, describe
from linksim.simulator.protocol.site import Site, Values
from linksim.simulator.protocol.tallies import Rate, Ratio


class PlainLink(NamedTuple):
    modulator: QAM | PSK
    snr: float
    k_factor: float


def plain_link(metric: Site, sample: Values) -> PlainLink | None:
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
            variance = channel.block.noise_variance(channel.taps[0].read(sample))
            k_factor = getattr(channel.block, "k_factor", math.inf)
            even = sent.read(sample).lengths is None
            return PlainLink(modulator.block, 1 / variance, k_factor) if variance and even else None
    return None


def _exact_rates(metric: Site, sample: Values) -> theory.ErrorRates | None:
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


def compared(sent: Index | Bits, received: Index | Bits) -> tuple[Tensor, Tensor]:
    """Their values, without the items that were never sent."""
    require_comparable(sent, received)
    masks = [value.header.sent for value in (sent, received) if value.header.sent is not None]
    kept = torch.stack(masks).all(0) if masks else slice(None)
    return sent.values[:, kept].int(), received.values[:, kept].int()


def _differences(first: Tensor, second: Tensor) -> Rate:
    return Rate((first.int() ^ second.int()).clamp_max_(1).sum(1, dtype=torch.int32), first.shape[1])


class SymbolErrorRate(Block, type="symbol_error_rate"):
    """The fraction of indices that arrive changed."""

    def forward(self, sent: Index, received: Index) -> Rate:
        return _differences(*compared(sent, received))

    def closed_form(self, node: Site, sample: Values) -> float | None:
        return rates.ser if (rates := _exact_rates(node, sample)) else None


class JointSymbolErrorRate(Block, type="joint_symbol_error_rate"):
    """The SER of the best decision on a user's own symbols, given that the other users' are in the samples too.

    Wire the modulator's output, and the signal at the receiver. The decision is the most probable point, summed over
    the others' points. It knows all gains, and each point's share on the validation split. It covers up to 4,096 sums:
    in the plane, or for superposed QAM along each axis by itself. Past that the weakest users count as Gaussian noise.
    """

    skips_absent = True  # A modulator may stand before the rounds.

    def attach(self, node: Site) -> None:
        if isinstance(modulator := node.producers[0].block, Modulator):
            modulator.priors_wanted = True

    def forward(self, sent: Signal, received: Signal) -> Rate:
        if (own := sent.header.symbols) is None or sent.header.mix:
            raise LinkError("the first wire should come from a digital modulator.")
        if sent.uses != received.uses:
            raise LinkError(f"the modulator sent {sent.uses} symbols, but this gets {received.uses}.")
        heard = received.header.symbols or own
        labels = own.constellation.nearest(sent.samples * inverse(sent.gain * own.scale))
        kept = slice(None) if heard.sent is None else heard.sent
        return _differences(labels[:, kept], joint_decisions(received, heard)[:, kept])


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
        changed = torch.bitwise_xor(*compared(sent, received))
        errors = look_up(self.ones, changed).sum(1, dtype=torch.int32)
        return Rate(errors, changed.shape[1] * self.width)

    def closed_form(self, node: Site, sample: Values) -> float | None:
        return rates.ber if (rates := _exact_rates(node, sample)) else None


class BlockErrorRate(Block, type="block_error_rate"):
    """The fraction of frames that have an error, that the receiver rejected by their CRC, or that never arrive."""

    reads_lengths = True

    def forward(self, sent: Bits | Index, received: Bits | Index) -> Rate:
        errors: Rate = by_length(_block_errors, [sent, received], optional=(False, True), like=_no_frames(sent))
        return errors


def _no_frames(sent: Bits | Index) -> Rate:
    return Rate(sent.values.new_zeros(0, dtype=torch.bool))


def _block_errors(sent: Bits | Index, received: Bits | Index | None) -> Rate:
    if received is None:
        return Rate(sent.values.new_ones(len(sent.values), dtype=torch.bool))
    failed = _differences(*compared(sent, received)).values > 0
    for value in (sent, received):
        if isinstance(value, Bits) and value.valid is not None:
            failed |= ~value.valid
    return Rate(failed)


class Throughput(Block, type="throughput"):
    """The bits of the frames that arrive without an error, per forward channel use of the whole link."""

    reads_lengths = True

    def forward(self, sent: Bits | Index, received: Bits | Index, ledger: Ledger) -> Ratio:
        nothing = ledger.uses.new_zeros(0)
        return Ratio(by_length(_delivered, [sent, received], like=nothing), ledger.total(ledger.uses), best="highest")


def _delivered(sent: Bits | Index, received: Bits | Index) -> Tensor:
    share = compared(sent, received)[0].shape[1] / sent.values.shape[1]
    bits = sent.header.payload if sent.header.payloads else sent.room()
    return ~_block_errors(sent, received).values * torch.as_tensor(
        (bits or 0) * share, dtype=torch.float64, device=sent.values.device
    )
