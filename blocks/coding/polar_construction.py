"""Which bit goes where in the uplink polar code. The numbers of clauses are those of 3GPP TS 38.212."""

import functools
import math
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray

from linksim.blocks.base.sionna_adapter.polar_codes import reliability_order
from linksim.blocks.coding.crc import CRC

Indices = NDArray[np.int64]

LEAST_K, MOST_K = 12, 1706
MOST_UNSEGMENTED_K, MOST_UNSEGMENTED_N = 1012, 1087
MOST_SEGMENT_N = 8192

_SUB_BLOCKS = np.r_[0:3, 4, 3, 5:8, np.c_[8:16, 16:24].ravel(), 24:27, 28, 27, 29:32]  # Table 5.4.1.1-1.


@dataclass(frozen=True)
class Segment:
    """One code block. `payload`, `crc` and `parity` are inputs of the polar transform; its other inputs are 0."""

    length: int  # Of the mother code.
    payload: Indices
    crc: Indices
    parity: Indices
    sums: NDArray[np.bool_]  # [payload, checks]: the payload bits that each check bit adds up.
    sent: Indices  # Outputs of the transform, in the order of sending.
    shortened: Indices  # Outputs that are always 0, and not sent.

    @property
    def checks(self) -> Indices:
        return np.concatenate([self.crc, self.parity])


def segment_count(k: int, n: int) -> int:
    """6.3.1.2.1."""
    return 2 if k > MOST_UNSEGMENTED_K or (k >= 360 and n > MOST_UNSEGMENTED_N) else 1


def check_bits(k: int) -> tuple[int, int]:
    """The numbers of CRC bits and of parity-check bits in a segment: 6.3.1.2.1 and 6.3.1.3.1."""
    return (6, 3) if k < 20 else (11, 0)


@functools.lru_cache(256)
def segments(k: int, n: int) -> tuple[Segment, ...]:
    """5.2.1: if two segments share an odd payload, the first starts with a 0."""
    count = segment_count(k, n)
    size = math.ceil(k / count)
    return tuple(_segment(size, n // count, filler) for filler in (size * count - k, 0)[:count])


def _segment(k: int, n: int, filler: int) -> Segment:
    crc_bits, parity_bits = check_bits(k)
    carried = k + crc_bits
    length = _mother_length(carried, n)
    selected, barred, shortened = _rate_matching(carried, n, length)
    order = reliability_order()
    unfrozen = order[(order < length) & ~np.isin(order, barred)][-carried - parity_bits :]
    parity = unfrozen[:parity_bits].copy()
    if parity_bits and n - carried + 3 > 192:
        # 5.3.1.2: one moves to the lightest row of the transform, and among equals to the most reliable.
        parity[-1] = min(unfrozen[parity_bits:][::-1].tolist(), key=int.bit_count)
    message = np.setdiff1d(unfrozen, parity)[filler:]
    payload, crc = message[:-crc_bits], message[-crc_bits:]
    crc_sums = _crc_sums(crc_bits)[-len(payload) :]
    # The standard's cyclic register adds up the earlier message bits that lie a multiple of 5 away.
    taps = (message[:, None] < parity) & ((parity - message[:, None]) % 5 == 0)
    parity_sums = (taps[:-crc_bits] + crc_sums @ taps[-crc_bits:].astype(np.int32)) % 2
    sums = np.c_[crc_sums, parity_sums].astype(np.bool_)
    return Segment(length, payload, crc, parity, sums, selected[_triangular_order(n)], shortened)


def _mother_length(carried: int, n: int) -> int:
    """5.3.1."""
    covering = 1 << (n - 1).bit_length()
    if 16 * n <= 9 * covering and 16 * carried < 9 * n:
        covering //= 2
    return max(32, min(covering, 1 << (8 * carried - 1).bit_length(), 1024))


def _rate_matching(carried: int, n: int, length: int) -> tuple[Indices, Indices, Indices]:
    """5.4.1.1 and 5.4.1.2: the outputs that are sent, the inputs that must be frozen, and the shortened outputs."""
    interleaved = np.arange(length, dtype=np.int64).reshape(32, -1)[_SUB_BLOCKS].ravel()
    nothing = interleaved[:0]
    if n >= length:
        return np.resize(interleaved, n), nothing, nothing
    if 16 * carried > 7 * n:
        return interleaved[:n], interleaved[n:], interleaved[n:]
    weakened = math.ceil(3 * length / 4 - n / 2 if 4 * n >= 3 * length else 9 * length / 16 - n / 4)
    return interleaved[-n:], np.r_[interleaved[:-n], :weakened], nothing


def _triangular_order(n: int) -> Indices:
    """5.4.1.3: bits fill the rows of a triangle, each row one shorter than the last, and leave by columns."""
    side = math.ceil((math.sqrt(8 * n + 1) - 1) / 2)
    columns = np.concatenate([np.arange(width) for width in range(side, 0, -1)])
    return np.argsort(columns[:n], kind="stable")


@functools.cache
def _crc_sums(bits: int) -> NDArray[np.int32]:
    """The CRC of each single bit. Leading zeros change no CRC, so a shorter payload takes the last rows."""
    crc = CRC(6 if bits == 6 else 11)
    return crc.parity(torch.eye(MOST_UNSEGMENTED_K, device="cpu")).numpy()
