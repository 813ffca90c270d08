"""What channel codes share: their sizes, the cutting of a payload into codewords, and the decoder block."""

import math
from fractions import Fraction
from typing import Annotated, ClassVar

import torch
from pydantic import AfterValidator, Field
from torch import Tensor

from linksim.blocks.base.limits import Length, limit_values
from linksim.blocks.modulation.soft_demodulation import decided
from linksim.simulator.common.errors import LinkError
from linksim.simulator.protocol.block import Block
from linksim.simulator.protocol.ports import LLR, Bits

_HARD_LLR = 2.5  # How sure a decoder is of a hard bit: as if 8% were wrong.


def fraction(rate: float | str) -> Fraction:
    """0.333 and 0.6667 stand for the thirds."""
    exact = Fraction(str(rate).replace(" ", ""))
    simple = exact.limit_denominator(16)
    return simple if abs(simple - exact) < 0.0005 and isinstance(rate, float) else exact


def _checked_rate(rate: float | str) -> float | str:
    try:
        if 0 < fraction(rate) <= 1:
            return rate
    except (ValueError, ZeroDivisionError):
        pass
    raise ValueError("Input should be a number above 0 and up to 1, such as 0.5 or 2/3")


PayloadBits = Annotated[
    Length | None,
    Field(
        description="payload bits per codeword. A longer payload is cut up, and the last part is padded with zeros. "
        "By default the payload is spread evenly over as few codewords as the code allows."
    ),
]
CodedBits = Annotated[Length | None, Field(description="bits per codeword. It needs `k` or `rate`.")]
CodeRate = Annotated[
    Annotated[float | str, AfterValidator(_checked_rate)] | None,
    Field(description="k / n, such as `2/3`; by default 1/2."),
]


class Code(Block):
    """An encoder that also knows how to decode. Subclasses work on single codewords, [codewords, bits]."""

    least_k: ClassVar[int] = 1

    def __init__(self, k: int | None, n: int | None, rate: float | str | None) -> None:
        super().__init__()
        if n is not None and (k is None) == (rate is None):
            raise LinkError("with n, give either k or rate.")
        self.rate = Fraction(k, n) if k and n else fraction(rate or "1/2")
        self.k, self.n = k or (max(1, math.floor(n * self.rate)) if n else None), n
        self.check(*self.sizes(self.k or self.most_k()))

    def most_k(self) -> int:
        return 2**24

    def check(self, k: int, n: int) -> None:
        """Raise if there is no such code."""

    def encode(self, bits: Tensor, n: int) -> Tensor:
        raise NotImplementedError

    def decode(self, ratios: Tensor, k: int) -> Tensor:
        """Values that are positive for a 1. If they carry a gradient, they are LLRs."""
        raise NotImplementedError

    def stays_uniform(self, k: int) -> bool:
        """Whether neighbouring coded bits are independent, so that all symbols are equally likely."""
        return False

    def sizes(self, length: int) -> tuple[int, int]:
        """k and n for a payload of this length."""
        k = self.k or max(self.least_k, math.ceil(length / math.ceil(length / self.most_k())))
        return k, self.n or math.ceil(k / self.rate)

    def sent_length(self, k: int, n: int) -> int:
        return n

    def length_after(self, length: int) -> int:
        k, n = self.sizes(length)
        return math.ceil(length / k) * self.sent_length(k, n)

    def build(self, bits: Bits) -> None:
        self.length = bits.values.shape[1]

    def forward(self, bits: Bits) -> Bits:
        frames, length = bits.values.shape
        k, n = self.sizes(length)
        self.check(k, n)
        limit_values(self.length_after(length))
        padded = torch.nn.functional.pad(bits.values, (0, -length % k))
        coded = self.encode(padded.reshape(-1, k), n).reshape(frames, -1).int()
        uniform = bits.uniform and not length % k and self.stays_uniform(k)
        return Bits(coded, None, uniform, header=self.noted(length))

    def summary(self) -> str:
        k, n = self.sizes(self.length)
        return f"{math.ceil(self.length / k)} x ({k}, {self.sent_length(k, n)}), padding {-self.length % k}"


class ChannelDecoder(Block, type="channel_decoder"):
    """Decodes any channel code, joins its codewords and drops its padding. Hard bits count as LLRs of ±2.5.

    - `of`: the code, which also has the decoder's settings.
    """

    def __init__(self, of: Code) -> None:
        super().__init__()
        self.of = of

    def forward(self, received: LLR | Bits) -> Bits:
        ratios = received.values if isinstance(received, LLR) else (2.0 * received.values - 1) * _HARD_LLR
        length = self.of.note_on(received, self.of.length)
        if ratios.shape[1] != (expected := self.of.length_after(length)):
            raise LinkError(
                f"the code sent {expected} bits, but this gets {ratios.shape[1]}. "
                "Undo each step between them, with of on the blocks that do."
            )
        k, n = self.of.sizes(length)
        scores = self.of.decode(ratios.reshape(-1, self.of.sent_length(k, n)), k).reshape(len(ratios), -1)
        return decided(scores[:, :length])
