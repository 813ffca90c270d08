"""Statistics of the indices, pooled over examples and positions."""

import math

import torch
from torch import Tensor

from linksim.blocks.losses.wasserstein import Wasserstein
from linksim.blocks.metrics.error_rates import compared, plain_link
from linksim.simulator.common.errors import LinkError
from linksim.simulator.protocol.block import Block
from linksim.simulator.protocol.ports import Index
from linksim.simulator.protocol.site import Site, Values
from linksim.simulator.protocol.tallies import Histogram

_MAX_JOINT_ALPHABET = 256


def _entropy(counts: Tensor) -> float:
    return float(torch.special.entr(counts[counts > 0] / counts.sum()).sum()) / math.log(2)


def _size(index: Index) -> int:
    if index.size is None:
        raise LinkError("this needs the size of the alphabet: pass Index(values, size).")
    return index.size


class Perplexity(Block, type="perplexity"):
    """2 to the entropy of the indices: 1 with one codeword in use, and K with uniform use."""

    def forward(self, index: Index) -> Histogram:
        return Histogram(
            compared(index, index)[0], _size(index), lambda counts: 2 ** _entropy(counts), (1, _size(index)), "highest"
        )


class SymbolEntropy(Block, type="symbol_entropy"):
    """The entropy of the indices, in bits per symbol."""

    def forward(self, index: Index) -> Histogram:
        return Histogram(compared(index, index)[0], _size(index), _entropy, (0, math.log2(_size(index))), "highest")


class MutualInformation(Block, type="mutual_information"):
    """I(sent; received) in bits per symbol, from the joint counts, for alphabets of up to 256.

    Few symbols bias it upwards, and the interval allows for that. Over AWGN its plot shows the capacity.
    """

    closed_form_name = "capacity"

    def forward(self, sent: Index, received: Index) -> Histogram:
        first, second = compared(sent, received)
        if (size := _size(sent)) > _MAX_JOINT_ALPHABET:
            raise LinkError(f"this counts pairs of up to {_MAX_JOINT_ALPHABET} indices, not {size}.")

        def information(counts: Tensor) -> float:
            joint = counts.view(size, size)
            return _entropy(joint.sum(0)) + _entropy(joint.sum(1)) - _entropy(counts)

        return Histogram(first * size + second, size**2, information, (0, math.log2(size)), "highest")

    def closed_form(self, node: Site, sample: Values) -> float | None:
        link = plain_link(node, sample)
        return math.log2(1 + link.snr) if link and math.isinf(link.k_factor) else None


class TargetDistance(Block, type="target_distance"):
    """The W1 distance of eq. 30 in WS-DC, from the indices that are really sent to the hybrid target.

    - `of`: the Wasserstein term that has the target.
    """

    def __init__(self, of: Wasserstein) -> None:
        super().__init__()
        self.of = of

    def forward(self, index: Index) -> Histogram:
        def distance(counts: Tensor) -> float:
            return float(self.of.distance_to_target(counts / counts.sum()))

        return Histogram(compared(index, index)[0], _size(index), distance, (0, math.inf), "lowest")
