"""The LLRs behind bits, for a decoder that gets bits."""

import functools
import math
from collections.abc import Callable

from scipy import optimize, special
from torch import Tensor

from linksim.simulator.common.errors import LinkError
from linksim.simulator.protocol.ports import LLR, Bits, changed

CERTAIN = 1e30  # The decoders' only limit on an LLR, which keeps their sums finite.


def with_beliefs(bits: Bits, beliefs: Callable[[Bits], Tensor]) -> Bits:
    """Bits whose LLRs are worked out, from their header, if a later block asks for them.

    That is no field, so that bits which a block makes from these do not pass for the decoder's.
    """
    marked: Bits = changed(bits, beliefs=beliefs)
    return marked


def known_ratios(received: LLR | Bits) -> Tensor | None:
    """None for hard bits."""
    if isinstance(received, LLR):
        return received.values
    beliefs = getattr(received, "beliefs", None)
    return beliefs(received)[:, : received.values.shape[1]] if beliefs else None  # A CRC may have gone from the end.


def required_ratios(received: LLR | Bits) -> Tensor:
    if (ratios := known_ratios(received)) is None:
        raise LinkError("this takes LLRs or a decoder's bits, and gets hard bits. Use soft_demodulator.")
    return ratios


@functools.lru_cache(256)
def hard_ratio(rate: float) -> float:
    """The LLR of a hard bit on the worst binary symmetric channel that a good code of this rate corrects.

    A decoder that is matched to that channel does about as well on better ones as if it knew them.
    """
    lost = (1 - min(rate, 0.99)) * (1 - 0.3 * rate)  # Short codes stay that far from capacity.
    flips = optimize.brentq(lambda share: special.entr([share, 1 - share]).sum() - lost * math.log(2), 0, 0.5)
    return math.log((1 - flips) / flips)
