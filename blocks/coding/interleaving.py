"""Reorders a frame's bits, so that a burst of errors is spread over its codewords."""

import torch

from linksim.blocks.base.limits import Length
from linksim.blocks.coding.bit_orders import Order, by_columns, by_protection, shuffled
from linksim.blocks.coding.codes import codeword_length
from linksim.blocks.coding.ratios import required_ratios
from linksim.blocks.modulation.modulators import Modulator
from linksim.simulator.common.errors import LinkError
from linksim.simulator.protocol.block import Block
from linksim.simulator.protocol.header import Header
from linksim.simulator.protocol.ports import LLR, Bits


class Interleaver(Block, type="interleaver"):
    """Sends a frame's bits in a pseudo-random order, the same in every frame and run.

    - `rows`: instead, write the bits into this many rows, and read them column by column.
    - `of`: instead, a modulator, for the bit interleaver of 5G LDPC. It works on each codeword by itself, and gives
      its first bits, the payload, the best protected bits of QAM. `ldpc` then leaves that to this block.
    """

    def __init__(self, rows: Length | None = None, of: Modulator | None = None) -> None:
        super().__init__()
        if rows and of:
            raise LinkError("give rows or of, not both.")
        self.rows, self.of = rows, of

    def order(self, length: int, word_length: int, device: torch.device) -> Order:
        if self.of:
            return by_protection(length, word_length, (self.of.size - 1).bit_length(), device)
        return by_columns(length, self.rows, device) if self.rows else shuffled(length, device)

    def build(self, bits: Bits) -> None:
        self.sizes = bits.values.shape[1], codeword_length(bits)

    def length_after(self, length: int) -> int:
        return length

    def forward(self, bits: Bits) -> Bits:
        sizes = bits.values.shape[1], codeword_length(bits)
        order = self.order(*sizes, bits.values.device)
        soft, sent = (None if part is None else order.apply(part) for part in (bits.soft, bits.header.sent))
        header = Header(notes={id(self): sizes}, sent=sent)
        return Bits(order.apply(bits.values), soft, bits.uniform, bits.payload_bits, bits.valid, header=header)


class Deinterleaver(Block, type="deinterleaver"):
    """Puts LLRs back into their order. Of bits from `channel_decoder`, it takes the LLRs.

    - `of`: the interleaver.
    """

    def __init__(self, of: Interleaver) -> None:
        super().__init__()
        self.of = of

    def forward(self, llr: LLR | Bits) -> LLR:
        ratios = required_ratios(llr)
        length, word_length = self.of.note_on(llr, self.of.sizes)
        order = self.of.order(length, word_length, ratios.device).inverse()
        sent = None if llr.header.sent is None else order.apply(llr.header.sent)
        return LLR(order.apply(ratios), header=Header(sent=sent))
