"""Reorders a frame's bits, so that a burst of errors is spread over its codewords."""

import dataclasses

import torch
from torch import Tensor

from linksim.blocks.base.limits import Length
from linksim.blocks.modulation.modems import Modulator
from linksim.simulator.common.errors import LinkError
from linksim.simulator.protocol.block import Block
from linksim.simulator.protocol.ports import LLR, Bits


class Interleaver(Block, type="interleaver"):
    """Sends a frame's bits in a pseudo-random order, the same in every frame and run.

    - `rows`: instead, write the bits into this many rows, and read them column by column.
    - `of`: a modulator, for as many rows as a symbol has bits. That is the bit interleaver of 5G LDPC, which gives
      the payload the best protected bits of QAM.
    """

    def __init__(self, rows: Length | None = None, of: Modulator | None = None) -> None:
        super().__init__()
        if rows and of:
            raise LinkError("give rows or of, not both.")
        self.rows = (of.size - 1).bit_length() if of else rows

    def build(self, bits: Bits) -> None:
        length = bits.values.shape[1]
        if self.rows:
            order = (torch.arange(length) % -(-length // self.rows)).argsort(stable=True)
        else:
            order = torch.randperm(length, generator=torch.Generator().manual_seed(length))
        self.order = torch.nn.Buffer(order, persistent=False)
        self.inverse = torch.nn.Buffer(order.argsort(), persistent=False)

    def length_after(self, length: int) -> int:
        return length

    def forward(self, bits: Bits) -> Bits:
        soft = None if bits.soft is None else _reordered(bits.soft, self.order)
        return dataclasses.replace(bits, values=_reordered(bits.values, self.order), soft=soft)


class Deinterleaver(Block, type="deinterleaver"):
    """Puts LLRs back into their order.

    - `of`: the interleaver.
    """

    def __init__(self, of: Interleaver) -> None:
        super().__init__()
        self.of = of

    def forward(self, llr: LLR) -> LLR:
        return LLR(_reordered(llr.values, self.of.inverse))


def _reordered(values: Tensor, order: Tensor) -> Tensor:
    if values.shape[1] != len(order):
        raise LinkError(f"the interleaver has frames of {len(order)} bits, not {values.shape[1]}.")
    return values.gather(1, order.expand(len(values), -1))
