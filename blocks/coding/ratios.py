"""The LLRs behind bits, for a decoder that gets bits."""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass, field

import torch
from scipy import optimize, special
from torch import Tensor

from linksim.simulator.protocol.ports import LLR, Bits

CERTAIN = 1e30  # The decoders' only limit on an LLR, which keeps their sums finite.


@dataclass(frozen=True)
class DecodedBits(Bits):
    """A decoder's bits. Their LLRs are worked out only if a later block asks for them."""

    decided: Tensor = field(kw_only=True, repr=False)  # Tells whether a block has changed `values` since.
    beliefs: Callable[[Bits], Tensor] = field(kw_only=True, repr=False)


def known_ratios(received: LLR | Bits) -> Tensor | None:
    """None for hard bits."""
    if isinstance(received, LLR):
        return received.values
    length = received.values.shape[1]
    if isinstance(received, DecodedBits) and torch.equal(received.values, received.decided[:, :length]):
        return received.beliefs(received)[:, :length]
    return None


@functools.lru_cache(256)
def hard_ratio(rate: float) -> float:
    """The LLR of a hard bit on the worst binary symmetric channel that a good code of this rate corrects.

    A decoder that is matched to that channel does about as well on better ones as if it knew them.
    """
    lost = (1 - min(rate, 0.99)) * (1 - 0.3 * rate)  # Short codes stay that far from capacity.
    flips = optimize.brentq(lambda share: special.entr([share, 1 - share]).sum() - lost * math.log(2), 0, 0.5)
    return math.log((1 - flips) / flips)
