"""Convolutional codes."""

import functools
import itertools
import math
from fractions import Fraction
from typing import Annotated

import numpy as np
import torch
from pydantic import Field
from torch import Tensor

from linksim.blocks.base.sionna_adapter import channel_codes
from linksim.blocks.coding import bcjr_decoder
from linksim.blocks.coding.codes import Code, CodedBits, CodeRate, PayloadBits
from linksim.blocks.coding.ratios import CERTAIN
from linksim.blocks.modulation.bit_packing import bit_table
from linksim.simulator.common.errors import LinkError
from linksim.simulator.numerics.devices import has_kernels


class Convolutional(Code, type="convolutional"):
    """A convolutional code of rate 1/2 or 1/3, with soft Viterbi decoding, and BCJR for LLRs. No gradient passes.

    Each codeword ends in `constraint_length` - 1 zeros, whose coded bits come on top of n and count as channel uses.

    - `constraint_length`: from 3 to 8. The polynomials are Sionna's, such as 133 and 171 (octal) for 7.
    """

    def __init__(
        self,
        k: PayloadBits = None,
        n: CodedBits = None,
        rate: CodeRate = None,
        constraint_length: Annotated[int, Field(ge=3, le=8)] = 7,
    ) -> None:
        super().__init__(k, n, rate)
        self.constraint_length = constraint_length

    def most_k(self) -> int:
        return 2**13

    def check(self, k: int, n: int) -> None:
        if self.rate not in (Fraction(1, 2), Fraction(1, 3)):
            raise LinkError(f"a convolutional code has rate 1/2 or 1/3, not {self.rate}.")
        if k > self.most_k():
            raise LinkError(f"a convolutional code has k up to {self.most_k()}, not {k}. Longer payloads are cut.")

    def sent_length(self, k: int, n: int) -> int:
        return (k + self.constraint_length - 1) * self.rate.denominator

    def encode(self, bits: Tensor, n: int) -> Tensor:
        memory = self.constraint_length - 1
        padded = torch.nn.functional.pad(bits.byte(), (memory, memory))
        delayed = [padded[:, memory - delay :][:, : bits.shape[1] + memory] for delay in range(memory + 1)]
        streams = [functools.reduce(torch.bitwise_xor, itertools.compress(delayed, taps)) for taps in self._taps()]
        return torch.stack(streams, 2).flatten(1)

    def _taps(self) -> list[list[int]]:
        polynomials = channel_codes.convolutional_polynomials(self.rate.denominator, self.constraint_length)
        return [list(map(int, each)) for each in polynomials]

    def _outputs(self) -> Tensor:
        """The coded bits for each content of the register."""
        registers = bit_table(2**self.constraint_length, torch.device("cpu"))
        return registers @ registers.new_tensor(self._taps()).T % 2

    def _by_step(self, ratios: Tensor) -> Tensor:
        return ratios.detach().clamp(-CERTAIN, CERTAIN).float().reshape(len(ratios), -1, self.rate.denominator)

    def decode(self, ratios: Tensor, k: int) -> Tensor:
        steps = self._by_step(ratios)
        if not has_kernels(ratios.device):
            decoder = channel_codes.viterbi_decoder(self.rate.denominator, self.constraint_length, k, ratios.device)
            # Viterbi ignores the scale, and Sionna's sums must stay far below its penalty for impossible states.
            bits: Tensor = decoder(torch.nn.functional.normalize(steps.flatten(1).double(), math.inf, eps=1e-300))
            return bits.float() - 0.5
        from linksim.blocks.coding.viterbi_decoder import decode
        from linksim.simulator.numerics.compiled import on_all_threads

        outputs = (self._outputs().numpy() @ 2 ** np.arange(self.rate.denominator)).astype(np.int32)
        given, decoded = steps.contiguous().numpy(), np.empty((len(steps), k), np.uint8)
        on_all_threads(lambda part: decode(given[part], outputs, decoded[part]), len(given), 64)
        return torch.from_numpy(decoded) - 0.5

    def soft_decode(self, ratios: Tensor, k: int) -> Tensor:
        return bcjr_decoder.decode(self._by_step(ratios), self._outputs(), k)
