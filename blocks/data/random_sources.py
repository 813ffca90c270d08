"""Sources of uniform random data."""

import torch
from torch import Tensor

from linksim.blocks.base.alphabet import HasAlphabet
from linksim.blocks.base.limits import Alphabet, Length
from linksim.simulator.numerics.randomness import random_words
from linksim.simulator.protocol.block import Source
from linksim.simulator.protocol.ports import Batch, Bits, Index


class RandomIndices(Source, HasAlphabet, type="random_indices"):
    """Frames of independent, uniform symbols.

    - `size`: the size of the alphabet.
    - `symbols`: symbols per frame.
    """

    def __init__(self, size: Alphabet, symbols: Length) -> None:
        super().__init__()
        self._size, self.symbols = size, symbols

    @property
    def size(self) -> int:
        return self._size

    def forward(self, batch: Batch) -> Index:
        return Index(_uniform(self.size, batch, self.symbols), self.size, uniform=True)


class RandomBits(Source, type="random_bits"):
    """Frames of independent, uniform bits.

    - `bits`: bits per frame.
    """

    def __init__(self, bits: Length) -> None:
        super().__init__()
        self.bits = bits

    def forward(self, batch: Batch) -> Bits:
        return Bits(_uniform(2, batch, self.bits), uniform=True)


def _uniform(size: int, batch: Batch, length: int) -> Tensor:
    if size & (size - 1) or size > 2**15:
        return torch.randint(size, (batch.size, length), dtype=torch.int32, device=batch.device)
    # The generator is the slow part, so each word is cut into four symbols.
    count = batch.size * length
    quarters = random_words(-(-count // 4), batch.device).view(torch.int16)
    return quarters[:count].bitwise_and_(size - 1).int().view(batch.size, length)
