"""Reorders a frame's bits, so that a burst of errors is spread over its codewords."""

import dataclasses
import functools

import torch
from torch import Tensor

from linksim.blocks.base.limits import Length
from linksim.blocks.modulation.modulators import Modulator
from linksim.simulator.common.errors import LinkError
from linksim.simulator.protocol.block import Block
from linksim.simulator.protocol.header import Header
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
        self.rows, self.of = rows, of

    def orders(self, length: int, device: torch.device) -> tuple[Tensor, Tensor]:
        """The order in which a frame's bits are sent, and its inverse."""
        return _orders(length, (self.of.size - 1).bit_length() if self.of else self.rows, device)

    def build(self, bits: Bits) -> None:
        self.length = bits.values.shape[1]

    def length_after(self, length: int) -> int:
        return length

    def forward(self, bits: Bits) -> Bits:
        order, _ = self.orders(length := bits.values.shape[1], bits.values.device)
        soft = None if bits.soft is None else _reordered(bits.soft, order)
        header = Header(notes={id(self): length}, sent=_reordered_mask(bits.header.sent, order))
        return dataclasses.replace(bits, values=_reordered(bits.values, order), soft=soft, header=header)


class Deinterleaver(Block, type="deinterleaver"):
    """Puts LLRs back into their order.

    - `of`: the interleaver.
    """

    def __init__(self, of: Interleaver) -> None:
        super().__init__()
        self.of = of

    def forward(self, llr: LLR) -> LLR:
        _, inverse = self.of.orders(self.of.note_on(llr, self.of.length), llr.values.device)
        return LLR(_reordered(llr.values, inverse), header=Header(sent=_reordered_mask(llr.header.sent, inverse)))


@functools.lru_cache(64)
def _orders(length: int, rows: int | None, device: torch.device) -> tuple[Tensor, Tensor]:
    if rows:
        order = (torch.arange(length, device="cpu") % -(-length // rows)).argsort(stable=True)
    else:
        order = torch.randperm(length, generator=torch.Generator().manual_seed(length), device="cpu")
    return order.to(device), order.argsort().to(device)


def _reordered_mask(sent: Tensor | None, order: Tensor) -> Tensor | None:
    return None if sent is None else sent[order]


def _reordered(values: Tensor, order: Tensor) -> Tensor:
    if values.shape[1] != len(order):
        raise LinkError(f"the interleaver has frames of {len(order)} bits, not {values.shape[1]}.")
    return values.gather(1, order.expand(len(values), -1))
