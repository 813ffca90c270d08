"""Polar, convolutional and repetition codes."""

import math
from fractions import Fraction
from typing import Annotated, Literal

from pydantic import Field
from torch import Tensor

from linksim.blocks import sionna_adapter
from linksim.blocks.codes import SIZES_HELP, Code, CodeRate
from linksim.blocks.sizes import Length
from linksim.simulator.errors import LinkError


class Polar(Code, type="polar"):
    __doc__ = f"""5G polar code (3GPP TS 38.212, uplink), with its own CRC and list decoding. No gradient passes.

    k runs from 12 to 1013, and n up to 1088. n leaves room for the CRC: 6 bits, and 11 from k = 20.

    - `list_size`: paths that the decoder keeps; 1 is plain successive cancellation.{SIZES_HELP}"""

    least_k = 12

    def __init__(
        self,
        k: Length | None = None,
        n: Length | None = None,
        rate: CodeRate | None = None,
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
        coded: Tensor = sionna_adapter.polar_encoder(bits.shape[1], n, bits.device)(bits.float())
        return coded

    def decode(self, ratios: Tensor, k: int) -> Tensor:
        decoder = sionna_adapter.polar_decoder(k, ratios.shape[1], self.list_size, ratios.device)
        bits: Tensor = decoder(ratios.detach())
        return bits - 0.5


class Convolutional(Code, type="convolutional"):
    __doc__ = f"""A convolutional code of rate 1/2 or 1/3, with soft Viterbi decoding. No gradient passes.

    Each codeword ends in `constraint_length` - 1 zeros, whose coded bits come on top of n and count as channel uses.

    - `constraint_length`: from 3 to 8. The polynomials are Sionna's, such as 133 and 171 (octal) for 7.{SIZES_HELP}"""

    def __init__(
        self,
        k: Length | None = None,
        n: Length | None = None,
        rate: CodeRate | None = None,
        constraint_length: Annotated[int, Field(ge=3, le=8)] = 7,
    ) -> None:
        super().__init__(k, n, rate)
        self.constraint_length = constraint_length

    def most_k(self) -> int:
        return 2**13

    def check(self, k: int, n: int) -> None:
        if self.rate not in (Fraction(1, 2), Fraction(1, 3)):
            raise LinkError(f"a convolutional code has rate 1/2 or 1/3, not {self.rate}.")
        if k > self.most_k():
            raise LinkError(f"a convolutional code has k up to {self.most_k()}, not {k}. Longer payloads are cut.")

    def sent_length(self, k: int, n: int) -> int:
        return (k + self.constraint_length - 1) * self.rate.denominator

    def encode(self, bits: Tensor, n: int) -> Tensor:
        key = self.rate.denominator, self.constraint_length, bits.shape[1], bits.device
        coded: Tensor = sionna_adapter.convolutional_code(*key)[0](bits.float())
        return coded

    def decode(self, ratios: Tensor, k: int) -> Tensor:
        key = self.rate.denominator, self.constraint_length, k, ratios.device
        # Viterbi ignores the scale, and its sums must stay far below the penalty that Sionna gives impossible states.
        scaled = ratios.detach() / ratios.detach().abs().amax(1, keepdim=True).clamp_min(1e-30)
        bits: Tensor = sionna_adapter.convolutional_code(*key)[1](scaled)
        return bits - 0.5


class Repetition(Code, type="repetition"):
    __doc__ = f"""Sends each codeword's payload 1 / rate times in a row, and adds up the LLRs.
    {SIZES_HELP}"""

    def __init__(self, k: Length | None = None, n: Length | None = None, rate: CodeRate | None = None) -> None:
        super().__init__(k, n, rate)

    def check(self, k: int, n: int) -> None:
        if self.rate.numerator != 1 or self.rate.denominator > 1024:
            raise LinkError(f"repetition has rates 1, 1/2, 1/3 and so on to 1/1024, not {self.rate}.")

    def sent_length(self, k: int, n: int) -> int:
        return k * self.rate.denominator

    def encode(self, bits: Tensor, n: int) -> Tensor:
        return bits.repeat(1, self.rate.denominator)

    def decode(self, ratios: Tensor, k: int) -> Tensor:
        return ratios.reshape(len(ratios), -1, k).sum(1)
