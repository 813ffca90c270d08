"""Cyclic redundancy checks."""

from typing import Literal, NamedTuple

import torch
from torch import Tensor

from linksim.blocks.base.sionna_adapter import channel_codes
from linksim.simulator.common.errors import LinkError
from linksim.simulator.protocol.block import Block
from linksim.simulator.protocol.header import BLANK
from linksim.simulator.protocol.ports import Bits, changed
from linksim.simulator.protocol.tallies import Rate

_MAX_LENGTH = 2**20


class CRC(Block, type="crc"):
    """Appends a CRC of 3GPP TS 38.212 to each frame, of up to 2^20 bits.

    - `bits`: its length: 6, 11, 16 or 24 (CRC24A). A damaged frame passes with a chance of about 2^-bits.
    """

    def __init__(self, bits: Literal[6, 11, 16, 24] = 16) -> None:
        super().__init__()
        self.bits = bits

    def length_after(self, length: int) -> int:
        return length + self.bits

    def parity(self, payload: Tensor) -> Tensor:
        if payload.shape[1] > _MAX_LENGTH:
            raise LinkError(f"a frame with a CRC has up to {_MAX_LENGTH:,} bits, not {payload.shape[1]:,}.")
        name = "CRC24A" if self.bits == 24 else f"CRC{self.bits}"
        coded: Tensor = channel_codes.crc_encoder(name, payload.shape[1], payload.device)(payload.float())
        return coded[:, -self.bits :].int()

    def build(self, bits: Bits) -> None:
        self.length = bits.values.shape[1]

    def forward(self, bits: Bits) -> Bits:
        length, parity = bits.values.shape[1], self.parity(bits.values)
        soft = None if bits.soft is None else torch.cat([bits.soft, parity], 1)
        uniform = bits.uniform and length >= 64
        return Bits(torch.cat([bits.values.int(), parity], 1), soft, uniform, header=self.noted(length))


class Checked(NamedTuple):
    bits: Bits
    failed: Rate


class CRCCheck(Block, type="crc_check"):
    """Removes the CRC, marks the frames that fail it, and reports their share as `NAME.failed`.

    A marked frame keeps its bits. It is a block error, unless an outer code decodes it anew, and `image_decoder`
    gives a grey image for it.

    - `of`: the CRC.
    """

    def __init__(self, of: CRC) -> None:
        super().__init__()
        self.of = of

    def forward(self, bits: Bits) -> Checked:
        length = self.of.note_on(bits, self.of.length)
        if bits.values.shape[1] != length + self.of.bits:
            raise LinkError(f"the CRC sent {length + self.of.bits} bits, but this gets {bits.values.shape[1]}.")
        payload = bits.values[:, :length]
        valid = (self.of.parity(payload) == bits.values[:, length:]).all(1)
        soft = None if bits.soft is None else bits.soft[:, :length]
        # A copy, so that a decoder's bits keep their LLRs.
        checked = changed(bits, values=payload, soft=soft, uniform=False, valid=valid, header=BLANK)
        return Checked(checked, Rate(~valid))
