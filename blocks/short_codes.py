"""Polar, convolutional and repetition codes."""

import functools
import itertools
import math
from collections.abc import Callable
from fractions import Fraction
from typing import Annotated, Literal

import numpy as np
import torch
from numpy.typing import NDArray
from pydantic import Field
from torch import Tensor

from linksim.blocks import sionna_adapter
from linksim.blocks.bit_packing import bit_table
from linksim.blocks.codes import SIZES_HELP, Code, CodeRate
from linksim.blocks.sizes import Length
from linksim.simulator.devices import has_kernels
from linksim.simulator.errors import LinkError

_POLAR_LIMIT = 30.0  # Of an LLR, as in Sionna.


class Polar(Code, type="polar"):
    __doc__ = f"""5G polar code (3GPP TS 38.212, uplink), with its own CRC and list decoding. No gradient passes.

    k runs from 12 to 1013, and n up to 1088. n leaves room for the CRC: 6 bits, and 11 from k = 20.

    - `list_size`: paths that the decoder keeps; 1 is plain successive cancellation.{SIZES_HELP}"""

    least_k = 12

    def __init__(
        self,
        k: Length | None = None,
        n: Length | None = None,
        rate: CodeRate | None = None,
        list_size: Literal[1, 2, 4, 8, 16, 32] = 8,
    ) -> None:
        super().__init__(k, n, rate)
        self.list_size = list_size

    def most_k(self) -> int:
        return min(1013, math.floor(1088 * self.rate))

    def check(self, k: int, n: int) -> None:
        if self.rate < Fraction(1, 16):
            raise LinkError(f"5G polar has rates from 1/16, not {float(self.rate):.3g}.")
        if not 12 <= k <= 1013 or n > 1088:
            raise LinkError(
                f"5G polar has k from 12 to 1013 and n up to 1088, not ({k}, {n}). Longer payloads are cut."
            )
        if n < (least := k + (11 if k >= 20 else 6)):
            raise LinkError(f"5G polar adds a CRC, so k = {k} needs n of at least {least}, not {n}.")

    def encode(self, bits: Tensor, n: int) -> Tensor:
        coded: Tensor = sionna_adapter.polar_encoder(bits.shape[1], n, bits.device)(bits.float())
        return coded

    def decode(self, ratios: Tensor, k: int) -> Tensor:
        core = _list_decoded if has_kernels(ratios.device) else None
        decoder = sionna_adapter.polar_decoder(k, ratios.shape[1], self.list_size, ratios.device, core)
        bits: Tensor = decoder(ratios.detach())
        return bits - 0.5


def _list_decoded(
    frozen: NDArray[np.bool_], paths: int, crc: Callable[[Tensor], Tensor], k: int, ratios: Tensor
) -> Tensor:
    """The likeliest candidate whose CRC holds, or else the likeliest."""
    from linksim.blocks.polar_decoder import decode
    from linksim.simulator.compiled import on_all_threads

    given = ratios.clamp(-_POLAR_LIMIT, _POLAR_LIMIT).contiguous().numpy()
    candidates = np.empty((len(given), paths, int((~frozen).sum())), np.uint8)
    on_all_threads(lambda part: decode(given[part], frozen, candidates[part]), len(given), 8)
    words = torch.from_numpy(candidates).float()
    best = (crc(words[..., :k]) == words).all(2).byte().argmax(1)
    return words[torch.arange(len(words), device="cpu"), best]


class Convolutional(Code, type="convolutional"):
    __doc__ = f"""A convolutional code of rate 1/2 or 1/3, with soft Viterbi decoding. No gradient passes.

    Each codeword ends in `constraint_length` - 1 zeros, whose coded bits come on top of n and count as channel uses.

    - `constraint_length`: from 3 to 8. The polynomials are Sionna's, such as 133 and 171 (octal) for 7.{SIZES_HELP}"""

    def __init__(
        self,
        k: Length | None = None,
        n: Length | None = None,
        rate: CodeRate | None = None,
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
        polynomials = sionna_adapter.convolutional_polynomials(self.rate.denominator, self.constraint_length)
        return [list(map(int, each)) for each in polynomials]

    def decode(self, ratios: Tensor, k: int) -> Tensor:
        # Viterbi ignores the scale, and its sums must stay far below the penalty of impossible states.
        scaled = ratios.detach() / ratios.detach().abs().amax(1, keepdim=True).clamp_min(1e-30)
        if not has_kernels(ratios.device):
            decoder = sionna_adapter.viterbi_decoder(self.rate.denominator, self.constraint_length, k, ratios.device)
            bits: Tensor = decoder(scaled)
            return bits - 0.5
        from linksim.blocks.viterbi_decoder import decode
        from linksim.simulator.compiled import on_all_threads

        registers = bit_table(2**self.constraint_length, ratios.device).numpy()
        outputs = (registers @ np.transpose(self._taps()) % 2 @ 2 ** np.arange(self.rate.denominator)).astype(np.int32)
        given = scaled.float().contiguous().view(len(scaled), -1, self.rate.denominator).numpy()
        decoded = np.empty((len(given), k), np.uint8)
        on_all_threads(lambda part: decode(given[part], outputs, decoded[part]), len(given), 64)
        return torch.from_numpy(decoded) - 0.5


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
