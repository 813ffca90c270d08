"""The parity checks of a 5G LDPC code, its encoder and its rate matching (3GPP TS 38.212, 5.2.2, 5.3.2 and 5.4.2.1)."""

import functools
from collections import Counter

import numpy as np
import torch
from torch import Tensor

from linksim.blocks.base.sionna_adapter import channel_codes
from linksim.blocks.coding.ratios import CERTAIN

_CORE = 4  # Past these layers, each check has a parity bit of its own.
_SET_OF_LIFTING = {
    factor << power: number
    for number, factor in enumerate((2, 3, 5, 7, 9, 11, 13, 15))
    for power in range(8)
    if factor << power <= 384
}


def lifting_size(k: int, base_graph: int) -> int:
    columns = 22 if base_graph == 1 else 10 if k > 640 else 9 if k > 560 else 8 if k > 192 else 6
    return min(size for size in _SET_OF_LIFTING if columns * size >= k)


class TannerGraph:
    """The checks that matter for the bits that are sent: no layer of unsent parity bits, no column of filler bits.

    A word is the payload, filler bits to the end of its last column, and the parity bits.
    """

    def __init__(self, k: int, n: int, base_graph: int) -> None:
        self.k, self.n = k, n
        self.lifting = z = lifting_size(k, base_graph)
        shifts = channel_codes.ldpc_base_graph(base_graph, _SET_OF_LIFTING[z])
        first_parity, payload_columns = shifts.shape[1] - len(shifts), -(-k // z)
        layers = min(len(shifts), max(_CORE, -((k - n - 2 * z) // z)))
        shifts = shifts[:layers, np.r_[:payload_columns, first_parity : first_parity + layers]]
        rows, columns = np.nonzero(shifts >= 0)
        self.edges = np.stack([columns, shifts[rows, columns] % z], 1).astype(np.int32)
        self.starts = np.searchsorted(rows, np.arange(layers + 1)).astype(np.int32)  # The first edge of each layer.
        self.parity_start, self.size = payload_columns * z, (payload_columns + layers) * z
        self.sent = np.r_[2 * z : k, self.parity_start : self.size][:n].astype(np.int32)  # One turn of the buffer.
        self.priors = np.zeros(self.size, np.float32)  # log P(0) / P(1), before anything is received.
        self.priors[k : self.parity_start] = CERTAIN
        self.members = (self.edges[:, :1] * z + (self.edges[:, 1:] + np.arange(z)) % z).astype(np.int32)

    def layers(self, device: torch.device) -> tuple[Tensor, ...]:
        """For each layer, [edges, checks]: the places in the word of each check's bits."""
        return torch.from_numpy(self.members).to(device, torch.int64).tensor_split(self.starts[1:-1].tolist())

    def encode(self, bits: Tensor) -> Tensor:
        z, layers = self.lifting, self.layers(bits.device)
        word = torch.zeros(self.size, len(bits), dtype=torch.uint8, device=bits.device)
        word[: self.k] = bits.T.contiguous()
        parities = word[self.parity_start :].unflatten(0, (-1, z))

        def sums(members: Tensor) -> Tensor:
            return word.index_select(0, members.flatten()).view(-1, z, len(bits)).sum(0, dtype=torch.uint8) & 1

        # In the sum of the core's layers, all parity bits cancel but for one circulant of the first column.
        core = self.edges[: self.starts[_CORE]]
        shift, _ = Counter(core[core[:, 0] * z == self.parity_start, 1].tolist()).most_common()[-1]
        parities[0] = sums(torch.cat(layers[:_CORE])).roll(shift, 0)
        for column, members in enumerate(layers[: _CORE - 1] + layers[_CORE:], 1):
            parities[column] = sums(members)
        once = word.index_select(0, torch.from_numpy(self.sent).to(bits.device)).T
        return once if once.shape[1] == self.n else once.repeat(1, -(-self.n // once.shape[1]))[:, : self.n]

    def combined(self, ratios: Tensor) -> Tensor:
        """One LLR for each bit of `sent`: at low rates, the buffer is sent more than once."""
        if (turn := len(self.sent)) == self.n:
            return ratios
        padded = torch.nn.functional.pad(ratios.clamp(-CERTAIN, CERTAIN), (0, -self.n % turn))
        return padded.reshape(len(ratios), -1, turn).sum(1)

    def is_decodable(self, iterations: int, flooding: bool) -> bool:
        """Whether the sent bits give the punctured ones in time. At high rates, those of short codes do not."""
        known = self.priors > 0
        known[self.sent] = True
        for _ in range(iterations):
            before = known.copy()
            for members in np.split(self.members, self.starts[1:-1]):
                unknowns = (~(before if flooding else known)[members]).sum(0)
                known[members[:, unknowns == 1]] = True
            if known[: self.k].all() or (known == before).all():
                break
        return bool(known[: self.k].all())


graph_of = functools.lru_cache(256)(TannerGraph)
is_decodable = functools.lru_cache(256)(TannerGraph.is_decodable)
