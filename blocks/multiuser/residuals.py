"""The interference that wrong decisions leave behind."""

import torch
from torch import Tensor

_MOST_SUMS = 256  # Of the users' points. Further users count as Gaussian noise.
_SCORES_AT_ONCE = 2**20
_HALVINGS = 10

Sender = tuple[Tensor, Tensor]  # The gains [frames, uses] of its points, and those points.


def expected_residual(
    samples: Tensor, variance: Tensor, sender: Sender, labels: Tensor, others: list[tuple[Tensor, Sender]], coded: bool
) -> Tensor:
    """For each symbol, given its sample: how much more noise cancelling `labels` leaves than the true points would.

    `variance` includes the `others`, each of which comes with its power.
    """
    senders, sums, least = [sender], len(sender[1]), 1e-6 * variance + 1e-30  # Below that is rounding.
    for power, other in sorted(others, key=lambda other: -float((other[0] / least).mean())):
        if sums * len(other[1]) <= _MOST_SUMS:
            senders, variance, sums = [*senders, other], variance - power, sums * len(other[1])
    variance, parts = variance.maximum(least), []
    at_once = max(1, _SCORES_AT_ONCE // (samples.shape[1] * sums))
    for rows in (slice(start, start + at_once) for start in range(0, len(samples), at_once)):
        distances = _distances(samples[rows], [(gains[rows], points) for gains, points in senders])
        # Far terms would be denormal, which is slow.
        chances = (distances.amin((0, 1)) - distances).div_(variance[rows]).clamp_min_(-60).exp_()
        chances /= chances.sum((0, 1))
        decided = labels[rows].expand(1, *distances.shape[1:])
        excess = (chances * (distances.gather(0, decided) - distances)).sum((0, 1)).clamp_min(0)
        parts.append(excess * _doubt(chances.gather(0, decided).sum((0, 1)) * len(distances)) if coded else excess)
    return torch.cat(parts)


def _distances(samples: Tensor, senders: list[Sender]) -> Tensor:
    """Squared, to each sum of points: [the first sender's points, the others' together, frames, uses]."""
    rest = samples[None]
    for gains, points in senders:
        rest = (rest[:, None] - points[:, None, None] * gains).flatten(0, 1)
    return (rest.real.square() + rest.imag.square()).view(len(senders[0][1]), -1, *samples.shape)


def _doubt(support: Tensor) -> Tensor:
    """The chance that a re-encoded point says nothing of the sent one, from its likelihood over the mean one.

    A failed decoding shows in samples that contradict it. Bisection finds a frame's likeliest share of those.
    """
    share = support.new_full((len(support), 1), 0.5)
    for halving in range(_HALVINGS):
        slope = ((1 - support) / (share + (1 - share) * support)).sum(1, keepdim=True)
        share = share + slope.sign() * 2.0 ** -(halving + 2)
    return share / (share + (1 - share) * support)
