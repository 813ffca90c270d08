"""The repetition code."""

from torch import Tensor

from linksim.blocks.base.limits import Length
from linksim.blocks.coding.codes import SIZES_HELP, Code, CodeRate
from linksim.simulator.common.errors import LinkError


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
