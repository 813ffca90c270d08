"""The polar code of 5G NR."""

import math
from typing import Literal

import torch
from torch import Tensor

from linksim.blocks.coding.codes import Code, CodedBits, CodeRate, PayloadBits
from linksim.blocks.coding.polar_construction import (
    LEAST_K,
    MOST_K,
    MOST_SEGMENT_N,
    MOST_UNSEGMENTED_K,
    MOST_UNSEGMENTED_N,
    Segment,
    check_bits,
    segment_count,
    segments,
)
from linksim.simulator.common.errors import LinkError


class Polar(Code, type="polar"):
    """5G polar code (3GPP TS 38.212, uplink control), with its own CRC and list decoding. No gradient passes.

    k runs from 12 to 1706. n leaves room for a CRC of 11 bits, or below k = 20 for one of 6 bits and 3 parity checks.
    From k = 1013, and from k = 360 if n is 1088 or more, a codeword has two segments with a CRC each.
    A segment has up to 8192 bits, but repeats itself after 1024. So without `k`, a payload is cut into codewords
    with n under 1088, or at low rates with k up to 128.

    - `list_size`: paths that the decoder keeps; 1 is plain successive cancellation.
    """

    least_k = LEAST_K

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
        # Under a rate of 1/8 any codeword repeats itself, and a shorter one would only be weaker.
        at_low_rates = min(128, math.floor(MOST_SEGMENT_N * self.rate))
        return min(MOST_UNSEGMENTED_K, max(math.floor(MOST_UNSEGMENTED_N * self.rate), at_low_rates, LEAST_K))

    def check(self, k: int, n: int) -> None:
        if not LEAST_K <= k <= MOST_K:
            raise LinkError(f"5G polar has k from {LEAST_K} to {MOST_K}, not {k}. Longer payloads are cut.")
        count = segment_count(k, n)
        if n < (least := count * (math.ceil(k / count) + sum(check_bits(k)))):
            raise LinkError(f"5G polar adds check bits, so k = {k} needs n of at least {least}, not {n}.")
        if n // count > MOST_SEGMENT_N:
            raise LinkError(f"5G polar with k = {k} has n up to {count * (MOST_SEGMENT_N + 1) - 1}, not {n}.")

    def encode(self, bits: Tensor, n: int) -> Tensor:
        parts = segments(bits.shape[1], n)
        payloads = bits.split([len(segment.payload) for segment in parts], 1)
        coded = torch.cat([_encoded(segment, payload) for segment, payload in zip(parts, payloads, strict=True)], 1)
        return torch.nn.functional.pad(coded, (0, n % len(parts)))  # 6.3.1.5: an odd bit left over is a 0.

    def decode(self, ratios: Tensor, k: int) -> Tensor:
        """The likeliest candidate whose CRC holds, or else the likeliest."""
        return self._list_decoded(ratios, k, soft=False)

    def soft_decode(self, ratios: Tensor, k: int) -> Tensor:
        """A-posteriori LLRs, from the list and from the probability that is left in the branches that it dropped."""
        return self._list_decoded(ratios, k, soft=True)

    def _list_decoded(self, ratios: Tensor, k: int, soft: bool) -> Tensor:
        """Always on the CPU: a list takes thousands of small steps in a row, each of which a GPU would launch."""
        from linksim.blocks.coding.polar_decoder import list_decoded

        if ratios.isnan().any():
            raise LinkError("the polar decoder got LLRs that are NaN.")
        parts = segments(k, ratios.shape[1])
        heard = ratios.detach().float().cpu().split(ratios.shape[1] // len(parts), 1)
        scores = [
            torch.from_numpy(list_decoded(segment, part.contiguous().numpy(), self.list_size, soft))
            for segment, part in zip(parts, heard, strict=False)
        ]
        return torch.cat(scores, 1).to(ratios.device)


def _encoded(segment: Segment, payload: Tensor) -> Tensor:
    sums = torch.as_tensor(segment.sums, dtype=torch.float32, device=payload.device)
    words = payload.new_zeros((segment.length, len(payload)), dtype=torch.uint8)
    words[segment.payload] = payload.byte().T
    words[segment.checks] = (payload.float() @ sums % 2).byte().T
    for level in range(segment.length.bit_length() - 1):
        pairs = words.view(segment.length >> level + 1, 2, -1)
        pairs[:, 0].bitwise_xor_(pairs[:, 1])
    return words[segment.sent].T
