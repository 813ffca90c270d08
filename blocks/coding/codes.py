"""What channel codes share: their sizes, the cutting of a payload into codewords, and the decoder blocks."""

import math
from collections.abc import Callable
from fractions import Fraction
from typing import Annotated, ClassVar

import torch
from pydantic import AfterValidator, Field
from torch import Tensor

from linksim.blocks.base.limits import Length, limit_values
from linksim.blocks.coding.bit_orders import Order, by_protection
from linksim.blocks.coding.ratios import hard_ratio, known_ratios, with_beliefs
from linksim.blocks.modulation.soft_demodulation import decided
from linksim.simulator.common.errors import LinkError
from linksim.simulator.protocol.block import Block
from linksim.simulator.protocol.header import Header
from linksim.simulator.protocol.ports import LLR, Bits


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
    bits_per_symbol = 1  # Above 1, each codeword is interleaved for such symbols.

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

    def soft_decode(self, ratios: Tensor, k: int) -> Tensor:
        """The a-posteriori LLRs of the payload."""
        raise LinkError(
            f"this needs LLRs, and the decoder of {type(self).__name__} gives none. "
            "Give that code a soft_decode method, or make it the outermost one."
        )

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

    def order(self, length: int, device: torch.device) -> Order:
        """In which the coded bits of a payload of this length are sent."""
        word_length = self.sent_length(*self.sizes(length))
        return by_protection(self.length_after(length), word_length, self.bits_per_symbol, device)

    def build(self, bits: Bits) -> None:
        self.length = bits.values.shape[1]

    def forward(self, bits: Bits) -> Bits:
        frames, length = bits.values.shape
        k, n = self.sizes(length)
        self.check(k, n)
        limit_values(self.length_after(length))
        padded = torch.nn.functional.pad(bits.values, (0, -length % k))
        coded = self.encode(padded.reshape(-1, k), n).reshape(frames, -1)
        if self.bits_per_symbol > 1:
            coded = self.order(length, coded.device).apply(coded)
        uniform = bits.uniform and not length % k and self.stays_uniform(k)
        notes = {id(self): length, id(Code): (coded.shape[1], self.sent_length(k, n))}
        return Bits(coded.int(), None, uniform, header=Header(notes=notes))

    def summary(self) -> str:
        k, n = self.sizes(self.length)
        return f"{math.ceil(self.length / k)} x ({k}, {self.sent_length(k, n)}), padding {-self.length % k}"


def codeword_length(bits: Bits) -> int:
    """By the last code on the way. A frame that is not that code's counts as one word."""
    coded_length, word_length = bits.header.notes.get(id(Code), (0, 0))
    return int(word_length if coded_length == bits.values.shape[1] else bits.values.shape[1])


class Decoder(Block):
    """Cuts a frame into its codewords, and joins their payloads without the padding."""

    def __init__(self, of: Code) -> None:
        super().__init__()
        self.of = of

    def heard(self, received: LLR | Bits) -> tuple[Tensor, int]:
        """The frame's LLRs, and the length of its payload."""
        length = self.of.note_on(received, self.of.length)
        if received.values.shape[1] != (expected := self.of.length_after(length)):
            raise LinkError(
                f"the code sent {expected} bits, but this gets {received.values.shape[1]}. "
                "Undo each step between them, with of on the blocks that do."
            )
        if (ratios := known_ratios(received)) is None:
            ratios = (2.0 * received.values - 1) * hard_ratio(float(self.of.rate))
        return ratios, length

    def by_codeword(self, decode: Callable[[Tensor, int], Tensor], ratios: Tensor, length: int) -> Tensor:
        if self.of.bits_per_symbol > 1:
            ratios = self.of.order(length, ratios.device).inverse().apply(ratios)
        k, n = self.of.sizes(length)
        return decode(ratios.reshape(-1, self.of.sent_length(k, n)), k).reshape(len(ratios), -1)[:, :length]


class ChannelDecoder(Decoder, type="channel_decoder"):
    """Decodes any channel code, joins its codewords and drops its padding.

    Its bits bring their LLRs to an outer code's decoder, also through `deinterleaver` and `crc_check`. Other bits
    count as those of the worst binary symmetric channel that a good code of this rate corrects.

    - `of`: the code, which also has the decoder's settings.
    """

    def forward(self, received: LLR | Bits) -> Bits:
        heard = self.heard(received)
        bits = decided(self.by_codeword(self.of.decode, *heard))
        return with_beliefs(Bits(bits.values, bits.soft, header=self.noted(heard)), self._beliefs)

    def _beliefs(self, bits: Bits) -> Tensor:
        ratios, length = self.note_on(bits)  # Padded, if the batch had longer frames.
        return self.by_codeword(self.of.soft_decode, ratios[:, : self.of.length_after(length)], length)


class SoftDecoder(Decoder, type="soft_decoder"):
    """Decodes as `channel_decoder` does, and gives the a-posteriori LLR of each payload bit.

    They are exact for `repetition` and `convolutional`. For `ldpc` they are the beliefs when its decoder stops.
    For `polar` they are estimated from its list: cautiously with 8 paths, and too surely at times with 1.

    - `of`: the code, which also has the decoder's settings.
    """

    def forward(self, received: LLR | Bits) -> LLR:
        return LLR(self.by_codeword(self.of.soft_decode, *self.heard(received)))
