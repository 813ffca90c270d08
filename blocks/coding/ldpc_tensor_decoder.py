"""Sum-product decoding in torch, for GPUs and for gradients.

Sionna's check nodes cannot say more than an LLR of 17, whatever its `llr_max`, which puts a floor under high rates.
"""

import math

import torch
from torch import Tensor

from linksim.blocks.coding.ldpc_graph import TannerGraph
from linksim.blocks.coding.ratios import CERTAIN

_FAR = 20.0  # From here on, phi(x) is 2 exp(-x) to the last digit.


def decode(graph: TannerGraph, ratios: Tensor, iterations: int, flooding: bool) -> Tensor:
    """The payload's beliefs, as they are when a codeword's checks first hold."""
    device, layers = ratios.device, graph.layers(ratios.device)
    priors, sent = torch.from_numpy(graph.priors).to(ratios), torch.from_numpy(graph.sent).to(device, torch.int64)
    beliefs = priors[:, None].expand(-1, len(ratios)).index_copy(0, sent, -ratios.T.clamp(-CERTAIN, CERTAIN))
    messages = [ratios.new_zeros(1, 1, len(ratios))] * len(layers)
    decoded, active = ratios.new_zeros(graph.k, len(ratios)), torch.arange(len(ratios), device=device)
    for _ in range(iterations):
        before = beliefs
        for layer, members in enumerate(layers):
            others = beliefs[members] - messages[layer]
            messages[layer] = _check_messages(before[members] - messages[layer] if flooding else others)
            beliefs = beliefs.index_copy(0, members.flatten(), (others + messages[layer]).flatten(0, 1))
        decoded = decoded.index_copy(1, active, -beliefs[: graph.k])
        ones = beliefs < 0
        failing = torch.cat([ones[members].sum(0) % 2 for members in layers]).any(0).nonzero()[:, 0]
        if not len(failing):
            break
        if len(failing) < len(active):
            active, beliefs, messages = active[failing], beliefs[:, failing], [old[..., failing] for old in messages]
    return decoded.T


def _check_messages(incoming: Tensor) -> Tensor:
    """For each edge along the first axis, phi of the sum of the others' phi, summed as logs to keep the range."""
    sizes = incoming.abs()
    # No gradient passes what is beyond _FAR: where sure bits contradict each other, it would grow without bound.
    doubts = _phi(sizes.clamp(1e-12, _FAR)).log() - (sizes.detach() - _FAR).relu()
    total = doubts.logsumexp(0, keepdim=True)
    # Only the weakest edge can hold more than half of the sum, and taking that out would leave no digits.
    weakest = doubts.max(0, keepdim=True).indices
    rest = doubts.scatter(0, weakest, -math.inf).logsumexp(0, keepdim=True)
    others = (total + (-(doubts - total).exp().clamp_max(0.5)).log1p()).scatter(0, weakest, rest)
    outgoing = _phi(others.clamp(-_FAR, math.log(2 * _FAR)).exp()) + (-_FAR - others.detach()).relu()
    signs = torch.ones_like(incoming).copysign(incoming.detach())
    return outgoing.clamp_max(CERTAIN) * (signs * signs.prod(0))


def _phi(x: Tensor) -> Tensor:
    """-log tanh(x / 2), which is its own inverse."""
    return (2 / x.expm1()).log1p()
