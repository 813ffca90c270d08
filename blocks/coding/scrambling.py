"""Flips bits by a sequence of each user's own, so that one user's codeword is noise to another's decoder."""

import functools
from typing import Annotated

import torch
from pydantic import Field
from torch import Tensor

from linksim.blocks.coding.ratios import required_ratios
from linksim.simulator.numerics.randomness import derive_seed
from linksim.simulator.protocol.block import Block
from linksim.simulator.protocol.ports import LLR, Bits
from linksim.simulator.protocol.site import Site


@functools.lru_cache(64)
def _flips(seed: int, user: int, length: int, device: torch.device) -> Tensor:
    generator = torch.Generator().manual_seed(derive_seed(seed, "scrambler", user))
    return torch.randint(2, (length,), generator=generator, device="cpu").bool().to(device)


class Scrambler(Block, type="scrambler"):
    """Flips a frame's bits by a pseudo-random sequence: another for each user, and the same in every frame and run.

    - `sequence`: its number, for scramblers that are not copies of one block.
    """

    def __init__(self, sequence: Annotated[int, Field(ge=0)] = 0) -> None:
        super().__init__()
        self.sequence, self.user = sequence, 0

    def attach(self, node: Site) -> None:
        self.user = node.copy

    def length_after(self, length: int) -> int:
        return length

    def flips(self, values: Tensor) -> Tensor:
        return _flips(self.sequence, self.user, values.shape[1], values.device)

    def forward(self, bits: Bits) -> Bits:
        flips = self.flips(bits.values)
        soft = None if bits.soft is None else torch.where(flips, 1 - bits.soft, bits.soft)
        return Bits(bits.values.int() ^ flips, soft, bits.uniform, valid=bits.valid)


class Descrambler(Block, type="descrambler"):
    """Flips LLRs back. Of bits from `channel_decoder`, it takes the LLRs.

    - `of`: the scrambler.
    """

    def __init__(self, of: Scrambler) -> None:
        super().__init__()
        self.of = of

    def forward(self, llr: LLR | Bits) -> LLR:
        ratios = required_ratios(llr)
        return LLR(ratios * (1 - 2 * self.of.flips(ratios).float()))
