"""Indices to bits and back, so that a codebook's size need not be the modulation order."""

import math

import torch
from torch import Tensor

from linksim.blocks.base.alphabet import HasAlphabet
from linksim.blocks.base.limits import Alphabet
from linksim.simulator.common.errors import LinkError
from linksim.simulator.protocol.block import Block
from linksim.simulator.protocol.header import Header
from linksim.simulator.protocol.ports import Bits, Index


def bit_table(size: int, device: torch.device) -> Tensor:
    """[size, bits]: each index in binary, the most significant bit first."""
    shifts = torch.arange((size - 1).bit_length() - 1, -1, -1, device=device)
    return (torch.arange(size, device=device)[:, None] >> shifts) & 1


class BitsToIndex(Block, type="bits_to_index"):
    """Groups bits into indices, the most significant first, and pads the last group with zeros.

    Where the size is no power of two, a group that names no index loses its top bit.

    - `of`: the modulator, quantizer or source whose alphabet the indices have.
    - `size`: the size of that alphabet, if there is no `of`.
    """

    def __init__(self, of: HasAlphabet | None = None, size: Alphabet | None = None) -> None:
        super().__init__()
        if (of is None) == (size is None):
            raise LinkError("give either of (a modulator, quantizer or source) or size.")
        self.of, self.given = of, size

    @property
    def size(self) -> int:
        return self.of.size if self.of else self.given or 0

    @property
    def width(self) -> int:
        return (self.size - 1).bit_length()

    def build(self, bits: Bits) -> None:
        self.length = bits.values.shape[1]

    def length_after(self, length: int) -> int:
        return math.ceil(length / self.width)

    def forward(self, bits: Bits) -> Index:
        length = bits.values.shape[1]
        padding, patterns = -length % self.width, 2**self.width

        def grouped(tensor: Tensor) -> Tensor:
            return torch.nn.functional.pad(tensor, (0, padding)).reshape(len(tensor), -1, self.width)

        values, *rest = grouped(bits.values.int()).unbind(2)
        for bit in rest:
            values = bit.add(values, alpha=2)
        values = values.long()
        soft = None
        if bits.soft is not None:
            soft = bits.soft.new_ones(*values.shape, 1)
            for one in grouped(bits.soft).split(1, 2):
                soft = torch.stack([soft * (1 - one), soft * one], 3).flatten(2)
        if self.size < patterns:
            values = torch.where(values < self.size, values, values - patterns // 2)
            if soft is not None:
                folded = torch.arange(self.size, patterns, device=soft.device) - patterns // 2
                soft = soft[..., : self.size].index_add(2, folded, soft[..., self.size :])
        uniform = bits.uniform and not padding and self.size == patterns
        sent = None if bits.header.sent is None else grouped(bits.header.sent[None])[0].any(1)
        return Index(
            values, self.size, soft, uniform, padding=padding, header=Header(notes={id(self): length}, sent=sent)
        )


class IndexToBits(Block, type="index_to_bits"):
    """Writes each index as ceil(log2(size)) bits, the most significant first.

    - `of`: the `bits_to_index` that it undoes, whose padding it then drops.
    """

    def __init__(self, of: BitsToIndex | None = None) -> None:
        super().__init__()
        self.of = of

    def forward(self, index: Index) -> Bits:
        size = index.size or (self.of.size if self.of else None)
        if size is None or (self.of and size != self.of.size):
            wanted = (
                f"of {self.of.size}, as its counterpart made" if self.of else "with a size: pass Index(values, size)"
            )
            raise LinkError(f"this takes indices {wanted}.")
        table = bit_table(size, index.values.device)
        length = self.of.note_on(index, self.of.length) if self.of else None
        values = table[index.values].flatten(1)[:, :length]
        soft = None if index.soft is None else (index.soft @ table.float()).flatten(1)[:, :length]
        sent = None if index.header.sent is None else index.header.sent.repeat_interleave(table.shape[1])[:length]
        return Bits(values, soft, index.uniform and size == 2 ** table.shape[1], header=Header(sent=sent))
