"""The interference that wrong decisions leave behind."""

import torch
from torch import Tensor

_MOST_SUMS = 256  # Of the users' points. Further users count as Gaussian noise.
_SCORES_AT_ONCE = 2**20
_ROUNDS = 12

Sender = tuple[Tensor, Tensor]  # The gains [frames, uses] of its points, and those points.


def expected_residual(
    samples: Tensor, variance: Tensor, sender: Sender, labels: Tensor, others: list[tuple[Tensor, Sender]], coded: bool
) -> Tensor:
    """E[|gain (point - decided point)|^2] for each symbol, given its sample.

    `variance` includes the `others`, each of which comes with its power.
    """
    gain, points = sender
    senders, sums, least = [sender], len(points), 1e-6 * variance + 1e-30  # Below that is rounding.
    for power, other in sorted(others, key=lambda other: -float((other[0] / least).mean())):
        if (sums := sums * len(other[1])) > _MOST_SUMS:
            break
        senders, variance = [*senders, other], variance - power
    variance, parts = variance.maximum(least), []
    at_once = max(1, _SCORES_AT_ONCE // (samples.shape[1] * max(len(points), min(sums, _MOST_SUMS))))
    for start in range(0, len(samples), at_once):
        rows = slice(start, start + at_once)
        chances = _chances(samples[rows], variance[rows], [(gains[rows], own) for gains, own in senders])
        errors = (chances * _squared(points[:, None, None] - points[labels[rows]])).sum(0)
        parts.append(errors * _doubt(chances.gather(0, labels[None, rows])[0], len(points)) if coded else errors)
    return torch.cat(parts) * _squared(gain)


def _squared(values: Tensor) -> Tensor:
    return values.real.square() + values.imag.square()


def _chances(samples: Tensor, variance: Tensor, senders: list[Sender]) -> Tensor:
    """[points, frames, uses]: the posterior of the first sender's point, summed over the others'."""
    rest = samples[None]
    for gains, points in senders:
        rest = (rest[:, None] - points[:, None, None] * gains).flatten(0, 1)
    scores = _squared(rest).div_(-variance)
    # Far terms would be denormal, which is slow.
    chances = scores.sub_(scores.amax(0)).clamp_min_(-60).exp_().unflatten(0, (len(senders[0][1]), -1)).sum(1)
    return chances / chances.sum(0)


def _doubt(agreement: Tensor, order: int) -> Tensor:
    """The chance that a re-encoded point says nothing of the sent one.

    A failed decoding shows in samples that contradict it. EM finds the share of such symbols in each frame.
    """
    share = agreement.new_full((len(agreement), 1), 0.01)
    for _ in range(_ROUNDS):
        doubt = share / (share + (1 - share) * order * agreement + 1e-30)
        share = doubt.mean(1, keepdim=True).clamp_min(1e-6)
    return doubt
