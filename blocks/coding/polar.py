"""The polar code of 5G NR."""

import math
from collections.abc import Callable
from fractions import Fraction
from typing import Literal

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from linksim.blocks.base.sionna_adapter import polar_codes
from linksim.blocks.coding.codes import Code, CodedBits, CodeRate, PayloadBits
from linksim.simulator.common.errors import LinkError
from linksim.simulator.numerics.devices import has_kernels

_POLAR_LIMIT = 30.0  # Of an LLR, as in Sionna.


class Polar(Code, type="polar"):
    """5G polar code (3GPP TS 38.212, uplink), with its own CRC and list decoding. No gradient passes.

    k runs from 12 to 1013, and n up to 1088. n leaves room for the CRC: 6 bits, and 11 from k = 20.

    - `list_size`: paths that the decoder keeps; 1 is plain successive cancellation.
    """

    least_k = 12

    def __init__(
        self,
        k: PayloadBits = None,
        n: CodedBits = None,
        rate: CodeRate = None,
        list_size: Literal[1, 2, 4, 8, 16, 32] = 8,
    ) -> None:
        super().__init__(k, n, rate)
        self.list_size = list_size

    def most_k(self) -> int:
        return min(1013, math.floor(1088 * self.rate))

    def check(self, k: int, n: int) -> None:
        if self.rate < Fraction(1, 16):
            raise LinkError(f"5G polar has rates from 1/16, not {float(self.rate):.3g}.")
        if not 12 <= k <= 1013 or n > 1088:
            raise LinkError(
                f"5G polar has k from 12 to 1013 and n up to 1088, not ({k}, {n}). Longer payloads are cut."
            )
        if n < (least := k + (11 if k >= 20 else 6)):
            raise LinkError(f"5G polar adds a CRC, so k = {k} needs n of at least {least}, not {n}.")

    def encode(self, bits: Tensor, n: int) -> Tensor:
        coded: Tensor = polar_codes.polar_encoder(bits.shape[1], n, bits.device)(bits.float())
        return coded

    def decode(self, ratios: Tensor, k: int) -> Tensor:
        core = _list_decoded if has_kernels(ratios.device) else None
        decoder = polar_codes.polar_decoder(k, ratios.shape[1], self.list_size, ratios.device, core)
        bits: Tensor = decoder(ratios.detach())
        return bits - 0.5


def _list_decoded(
    frozen: NDArray[np.bool_], paths: int, crc: Callable[[Tensor], Tensor], k: int, ratios: Tensor
) -> Tensor:
    """The likeliest candidate whose CRC holds, or else the likeliest."""
    from linksim.blocks.coding.polar_decoder import decode
    from linksim.simulator.numerics.compiled import on_all_threads

    given = ratios.clamp(-_POLAR_LIMIT, _POLAR_LIMIT).contiguous().numpy()
    candidates = np.empty((len(given), paths, int((~frozen).sum())), np.uint8)
    on_all_threads(lambda part: decode(given[part], frozen, candidates[part]), len(given), 8)
    words = torch.from_numpy(candidates).float()
    best = (crc(words[..., :k]) == words).all(2).byte().argmax(1)
    return words[torch.arange(len(words), device="cpu"), best]
