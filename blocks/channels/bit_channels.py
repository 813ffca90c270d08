"""Channels that carry bits. They count channel uses, and have no transmit power to measure."""

import dataclasses
import math
from typing import NamedTuple

import torch
from torch import Tensor

from linksim.blocks.base.limits import Fraction
from linksim.simulator.protocol.medium import Decibels, Medium
from linksim.simulator.protocol.ports import LLR, Bits

_CERTAIN = 40.0  # The LLR of a bit that cannot be wrong.


class Received(NamedTuple):
    llr: LLR
    bits: Bits


def _chosen(bits: Bits, probability: float) -> Tensor:
    # In double precision, or no probability below 6e-8 would be right.
    return torch.rand(bits.values.shape, dtype=torch.float64, device=bits.values.device) < probability


def _received(bits: Bits, flipped: Tensor, confidence: Tensor | float) -> Received:
    values = bits.values.int() ^ flipped
    soft = None if bits.soft is None else torch.where(flipped, 1 - bits.soft, bits.soft)
    level = values.float() if soft is None else values + (soft - soft.detach())
    return Received(LLR((2 * level - 1) * confidence), Bits(values, soft))


class BinarySymmetric(Medium, type="binary_symmetric"):
    """Flips each bit by itself. A bit is a channel use.

    - `probability`: the chance of a flip.
    """

    def __init__(self, probability: Fraction) -> None:
        super().__init__()
        self.probability = probability
        self.confidence = float(torch.tensor(probability, dtype=torch.float64).logit().neg().clamp(-_CERTAIN, _CERTAIN))

    def forward(self, bits: Bits) -> Received:
        return _received(bits, _chosen(bits, self.probability), self.confidence)


class BinaryErasure(Medium, type="binary_erasure"):
    """Erases each bit by itself: its LLR is 0, and in `bits` it is a guess. A bit is a channel use.

    - `probability`: the chance of an erasure.
    """

    def __init__(self, probability: Fraction) -> None:
        super().__init__()
        self.probability = probability

    def forward(self, bits: Bits) -> Received:
        erased = _chosen(bits, self.probability)
        return _received(bits, erased & _chosen(bits, 0.5), ~erased * _CERTAIN)


class AtCapacity(Medium, type="at_capacity"):
    """An ideal code and modem over AWGN: no errors, at log2(1 + SNR) bits per channel use. It is a bound.

    - `snr_db`: Es/N0.
    """

    regenerates = True

    def __init__(self, snr_db: Decibels) -> None:
        super().__init__()
        self.capacity = math.log1p(10 ** (snr_db / 10)) / math.log(2)

    def length_after(self, length: int) -> int:
        return math.ceil(length / self.capacity - 1e-9)

    def forward(self, bits: Bits) -> Bits:
        return dataclasses.replace(bits)  # A relay decoder's LLRs do not cross.
