"""Sionna's parity-check matrix of a 5G LDPC code, laid out for fast encoding and decoding on the CPU."""

import functools

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import sparse
from torch import Tensor

from linksim.blocks.base.sionna_adapter import channel_codes
from linksim.blocks.coding import ldpc_decoder
from linksim.simulator.common.errors import LinkError
from linksim.simulator.numerics.compiled import Integers, Reals, kernel, on_all_threads

_KNOWN_ZERO = 100.0  # The belief in a filler bit.


class TannerGraph:
    """The checks that matter for the bits that are sent, without the filler bits, which are known zeros."""

    def __init__(self, k: int, n: int) -> None:
        encoder = channel_codes.ldpc_encoder(k, n, torch.device("cpu"))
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
        self.layers = _layers(sparse.csr_array(encoder.pcm), z, k, int(encoder.k_ldpc), n)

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
            ldpc_decoder.decode(given[part], decoded[part], *self.layers, iterations)

        on_all_threads(work, len(given), 2 * ldpc_decoder.LANES)
        return torch.from_numpy(decoded)


graph_of = functools.lru_cache(256)(TannerGraph)


def _layers(
    matrix: sparse.csr_array, z: int, k: int, filled: int, n: int
) -> tuple[Integers, Integers, Reals, Integers]:
    """The circulants that the decoder needs: no layer of unsent parity bits, and no column of filler bits."""
    count = max(4, -((k - n - 2 * z) // z))
    end = -(-k // z) * z
    firsts = matrix[: count * z : z][:, np.r_[:end, filled : filled + count * z]]
    priors = np.zeros(end + count * z, np.float32)
    priors[k:end] = _KNOWN_ZERO
    edges = np.stack(np.divmod(firsts.indices, z), 1).astype(np.int32)
    sent = np.r_[:k, end : len(priors)][2 * z :][:n].astype(np.int32)
    return firsts.indptr.astype(np.int32), edges, priors.reshape(-1, z), sent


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
