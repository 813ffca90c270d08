"""The repetition code."""

from torch import Tensor

from linksim.blocks.coding.codes import Code, CodedBits, CodeRate, PayloadBits
from linksim.simulator.common.errors import LinkError


class Repetition(Code, type="repetition"):
    """Sends each codeword's payload 1 / rate times in a row, and adds up the LLRs."""

    def __init__(self, k: PayloadBits = None, n: CodedBits = None, rate: CodeRate = None) -> None:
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

    def soft_decode(self, ratios: Tensor, k: int) -> Tensor:
        return self.decode(ratios, k)
