"""The exact a-posteriori LLRs of a convolutional code's payload."""

import math

import torch
from torch import Tensor


def decode(ratios: Tensor, outputs: Tensor, k: int) -> Tensor:
    """`ratios` is [codewords, steps, coded bits], from state 0 to state 0.

    `outputs` has the coded bits for each content of the register, whose top bit is the newest. Without that bit it
    is the state before a step, and without its lowest bit the state after.
    """
    states = len(outputs) // 2
    # A path pays only for the bits that contradict it, so a certain bit costs the others no digits.
    contradicted = torch.cat([outputs, 1 - outputs], 1).to(ratios)
    penalties = torch.cat([ratios, -ratios], 2).clamp_max(0).permute(1, 2, 0).contiguous()
    edge = ratios.new_full((states, len(ratios)), -math.inf)
    edge[0] = 0

    def gains(step: int) -> Tensor:
        return contradicted @ penalties[step]

    def joined(first: Tensor, second: Tensor) -> Tensor:
        scores = torch.logaddexp(first, second)
        return scores - scores.amax(0)

    ahead = [edge]
    for step in range(k - 1):
        scores = (gains(step).unflatten(0, (2, states)) + ahead[-1]).view(states, 2, -1)
        ahead.append(joined(*scores.unbind(1)))
    behind, beliefs = edge, ratios.new_empty(k, len(ratios))
    for step in reversed(range(len(penalties))):
        scores = (gains(step).unflatten(0, (states, 2)) + behind[:, None]).view(2, states, -1)
        if step < k:
            zero, one = (scores + ahead.pop()).logsumexp(1)
            beliefs[step] = one - zero
        behind = joined(*scores)
    return beliefs.T
