"""A-posteriori LLRs from the tree that a list decoder has searched.

As in soft-output list decoding, a dropped branch keeps its probability, halved for each constraint that it has yet to
meet. It speaks for the bits that it had decided, and leaves the later ones open.
"""

import numpy as np
from numpy.typing import NDArray

from linksim.simulator.numerics.compiled import Integers, Reals, inlined

Bytes = NDArray[np.uint8]

# Frozen bits are no random constraints: a wrong path meets many, so the branches that it drops later look too good.
# This share of all that was dropped goes by the odds at the time of dropping instead, without hindsight.
_HEDGE = 0.2
_TINY = 1e-300


@inlined
def trace_all(
    costs: Reals, branches: Reals, ahead: Reals, parents: Integers, decided: Bytes, confirmed: bool, scores: Reals
) -> None:
    """From the costs of the last paths and of all `branches`, [steps, paths, bit], to log P(1) / P(0) of each step.

    The best path is `confirmed` if it met its CRC unaided.
    """
    steps, paths = parents.shape
    # Each step's branches count relative to its best one. `scales` and `early` turn that into probabilities.
    weights, dropped = np.empty((steps, paths, 2)), np.zeros(steps)
    scales, early, kept = np.empty(steps), np.empty(steps), np.empty(paths)
    least, survival = np.float64(costs.min()), 1.0
    for step in range(steps):
        best, staying = np.float64(branches[step].min()), 0.0
        for path in range(paths):
            for bit in range(2):
                weights[step, path, bit] = np.exp(best - branches[step, path, bit])
        for path in range(paths):
            staying += weights[step, parents[step, path], decided[step, path]]
            weights[step, parents[step, path], decided[step, path]] = 0
        dropped[step] = weights[step].sum()
        early[step], scales[step] = survival / (staying + dropped[step]), best + ahead[step]
        survival = early[step] * staying
        least = min(least, scales[step] - np.log(dropped[step] + _TINY))

    lost = lost_early = _TINY
    for step in range(steps):
        scales[step] = np.exp(least - scales[step])
        lost, lost_early = lost + scales[step] * dropped[step], lost_early + early[step] * dropped[step]
    undecided, so_far = np.empty(steps), _TINY
    for step in range(steps):
        scales[step] = (1 - _HEDGE) * scales[step] + _HEDGE * lost * early[step] / lost_early
        undecided[step], so_far = so_far, so_far + scales[step] * dropped[step] / 2

    # LLRs that are too sure, as under an unknown impairment, would let dropped branches outvote the right path.
    cheapest = np.float64(costs.min())
    winner = max(np.exp(least - cheapest), lost if confirmed else 0.0)
    for path in range(paths):
        kept[path] = winner * np.exp(cheapest - costs[path])
    for step in range(steps - 1, -1, -1):
        for path in range(paths):
            for bit in range(2):
                weights[step, path, bit] *= scales[step]
        for path in range(paths):
            weights[step, parents[step, path], decided[step, path]] = kept[path]
        zero = one = undecided[step]
        for path in range(paths):
            zero, one = zero + weights[step, path, 0], one + weights[step, path, 1]
            kept[path] = weights[step, path, 0] + weights[step, path, 1]
        scores[step] = np.log(one) - np.log(zero)
