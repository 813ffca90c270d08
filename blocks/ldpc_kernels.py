"""A fast 5G LDPC encoder and decoder for the CPU, over Sionna's parity-check matrix."""

import functools

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import sparse
from torch import Tensor

from linksim.blocks import sionna_adapter
from linksim.simulator.compiled import inlined, kernel, on_all_threads
from linksim.simulator.errors import LinkError

Integers = NDArray[np.int32]
Reals = NDArray[np.float32]

_LANES = 32  # Codewords side by side, so that every step is a vector instruction.
_LIMIT = np.float32(20)  # Of a message, as in Sionna.


class TannerGraph:
    """The checks that matter for the bits that are sent, without the filler bits, which are known zeros."""

    def __init__(self, k: int, n: int) -> None:
        encoder = sionna_adapter.ldpc_encoder(k, n, torch.device("cpu"))
        z = int(encoder.z)
        self.k, self.n, self.punctured = k, n, 2 * z
        rows = max(4 * z, n + 2 * z - k)  # Past the core, each check has a parity bit of its own.
        columns = np.r_[:k, encoder.k_ldpc : encoder.k_ldpc + rows]
        checks = sparse.csr_array(encoder.pcm)[:rows][:, columns].astype(np.int32)
        self.size, self.starts, self.bits = k + rows, checks.indptr.astype(np.int32), checks.indices.astype(np.int32)
        # The sum of the four core layers leaves one parity bit per check. From there each check gives the next.
        core = sum((checks[layer * z : (layer + 1) * z] for layer in range(1, 4)), checks[:z])
        core.data %= 2
        core.eliminate_zeros()
        steps = sparse.vstack([core, checks], format="csr")
        self.steps = steps.indptr.astype(np.int32), steps.indices.astype(np.int32)
        if not self.decodable(n):
            least = next(filter(self.decodable, range(n, self.size + 1)))
            raise LinkError(f"with k = {k}, 5G LDPC needs n of at least {least} to decode even without noise, not {n}.")

    def decodable(self, n: int) -> bool:
        """Whether the first n bits give the punctured ones. At high rates, those of short codes do not."""
        known, before = np.zeros(self.size, bool), -1
        known[self.punctured :][:n] = True
        while before < (before := known.sum()):
            _solve(np.zeros((self.size, 1), np.uint8), known, self.starts, self.bits)
        return bool(known[: self.k].all())

    def encode(self, bits: Tensor) -> Tensor:
        word = torch.zeros(self.size, len(bits), dtype=torch.uint8, device="cpu")
        word[: self.k] = bits.T
        _solve(word.numpy(), known := np.arange(self.size) < self.k, *self.steps)
        assert known.all()
        return word[self.punctured : self.punctured + self.n].T

    def decode(self, ratios: Tensor, iterations: int) -> Tensor:
        given = ratios.float().contiguous().numpy()
        decoded = np.empty((len(given), self.k), np.float32)

        def work(part: slice) -> None:
            lanes = min(_LANES, part.stop - part.start)
            _decode(given[part], decoded[part], self.starts, self.bits, self.size, self.punctured, iterations, lanes)

        on_all_threads(work, len(given), _LANES)
        return torch.from_numpy(decoded)


graph_of = functools.lru_cache(256)(TannerGraph)


@kernel
def _solve(word: NDArray[np.uint8], known: NDArray[np.bool_], starts: Integers, bits: Integers) -> None:
    """Work out each bit that is the only unknown of a check, in one pass over the checks."""
    for check in range(len(starts) - 1):
        members = bits[starts[check] : starts[check + 1]]
        unknown = members[~known[members]]
        if len(unknown) == 1:
            parity = word[unknown[0]]
            for member in members[known[members]]:
                other = word[member]
                for frame in range(len(parity)):
                    parity[frame] ^= other[frame]
            known[unknown[0]] = True


@inlined
def _correction(distance: np.float32) -> np.float32:
    """log(1 + exp(-distance)) within 0.02, with the right value and slope at 0."""
    rest = max(np.float32(0.91244) - np.float32(0.16455) * distance, np.float32(0))
    return (rest * rest) * (rest * rest)


@inlined
def _box_plus(first: np.float32, second: np.float32) -> np.float32:
    """The log P(0) / P(1) of the sum of two bits."""
    plus, minus = abs(first + second), abs(first - second)
    return np.float32(0.5) * (plus - minus) + _correction(plus) - _correction(minus)


@inlined
def _update_check(beliefs: Reals, messages: Reals, bits: Integers, first: int, last: int, work: Reals) -> None:
    """Sum-product, with a pass forwards and one backwards over the check's bits."""
    lanes, degree = beliefs.shape[1], last - first
    kept, behind, ahead = work[0], work[1], work[2:]
    ahead[0] = 2 * _LIMIT
    for place in range(degree):
        belief, message, before, after = (
            beliefs[bits[first + place]],
            messages[first + place],
            ahead[place],
            ahead[place + 1],
        )
        for lane in range(lanes):
            belief[lane] -= kept[lane] * message[lane]
            after[lane] = _box_plus(before[lane], belief[lane])
    behind[:] = 2 * _LIMIT
    for place in range(degree - 1, -1, -1):
        belief, message, before = beliefs[bits[first + place]], messages[first + place], ahead[place]
        for lane in range(lanes):
            new = min(max(_box_plus(before[lane], behind[lane]), -_LIMIT), _LIMIT)
            behind[lane] = _box_plus(behind[lane], belief[lane])
            message[lane] = new
            belief[lane] += new


@inlined
def _find_failures(beliefs: Reals, starts: Integers, bits: Integers, failed: Integers) -> None:
    """Leaves a negative number for each lane in which some check fails."""
    signs, odd = beliefs.view(np.int32), np.empty_like(failed)
    failed[:] = 0
    for check in range(len(starts) - 1):
        odd[:] = 0
        for edge in range(starts[check], starts[check + 1]):
            sign = signs[bits[edge]]
            for lane in range(len(odd)):
                odd[lane] ^= sign[lane]
        for lane in range(len(odd)):
            failed[lane] |= odd[lane]


@kernel
def _decode(
    ratios: Reals, decoded: Reals, starts: Integers, bits: Integers, size: int, skipped: int, limit: int, lanes: int
) -> None:
    """A lane takes the next codeword as soon as its own is done, so slow codewords hold up no others."""
    beliefs, messages = np.zeros((size, lanes), np.float32), np.zeros((len(bits), lanes), np.float32)
    work = np.zeros((np.diff(starts).max() + 3, lanes), np.float32)
    frames, ages, failed = np.full(lanes, -1), np.zeros(lanes, np.int32), np.zeros(lanes, np.int32)
    waiting = 0
    while True:
        for lane in range(lanes):
            if frames[lane] >= 0 and (failed[lane] >= 0 or ages[lane] == limit):
                for bit in range(decoded.shape[1]):
                    decoded[frames[lane], bit] = -beliefs[bit, lane]
                frames[lane] = -1
            work[0, lane] = frames[lane] >= 0  # A new codeword ignores the messages of the last one.
            if frames[lane] < 0 and waiting < len(ratios):
                beliefs[:skipped, lane] = 0
                beliefs[skipped + ratios.shape[1] :, lane] = 0
                for bit in range(ratios.shape[1]):
                    beliefs[skipped + bit, lane] = -min(max(ratios[waiting, bit], -_LIMIT), _LIMIT)
                frames[lane], ages[lane] = waiting, 0
                waiting += 1
        if frames.max() < 0:
            return
        for check in range(len(starts) - 1):
            _update_check(beliefs, messages, bits, starts[check], starts[check + 1], work)
        _find_failures(beliefs, starts, bits, failed)
        ages += 1
