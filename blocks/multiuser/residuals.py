"""The interference that wrong decisions leave behind."""

import math
from typing import Any, NamedTuple

import torch
from torch import Tensor

from linksim.simulator.numerics.arithmetic import abs_squared, inverse

MOST_SUMS = 256  # Of the users' points. Of further users, only the nearest point counts.
_SCORES_AT_ONCE = 2**19
_HALVINGS = 10


class Sender(NamedTuple):
    """A user in the samples, and what was decided of it."""

    constellation: Any
    gains: Tensor  # [frames, uses], of its points
    power: Tensor
    labels: Tensor
    cancelled: Tensor  # [frames]: whether the labels were subtracted.
    message_bits: int | None = None  # Of a frame, if the labels come from a decoder.

    @property
    def points(self) -> Tensor:
        points: Tensor = self.constellation.points
        return points

    def nearest(self, samples: Tensor) -> Tensor:
        """Its likeliest part in the samples, which may have more axes in front."""
        scaled = samples * inverse(self.gains)
        labels: Tensor = self.constellation.nearest(scaled.flatten(0, -2))
        return self.points[labels.long()].view(scaled.shape) * self.gains

    def within(self, rows: Tensor | slice) -> "Sender":
        parts = self.gains, self.power, self.labels, self.cancelled
        gains, power, labels, cancelled = (part[rows] for part in parts)
        return self._replace(gains=gains, power=power, labels=labels, cancelled=cancelled)

    def only_in(self, frames: Tensor) -> "Sender":
        """`frames` [frames, 1] is true where it is still in the samples."""
        return self._replace(
            gains=self.gains * frames, power=self.power * frames, cancelled=self.cancelled & frames[:, 0]
        )


def variance_after(samples: Tensor, variance: Tensor, senders: list[Sender], user: int) -> Tensor:
    """The user's noise variance once the decisions are subtracted from `samples`. `variance` is that before."""
    others = senders[:user] + senders[user + 1 :]
    noise = (variance - sum(sender.power for sender in others)).maximum(1e-6 * variance)  # Below that is rounding.
    ideal = noise + sum(sender.power * ~sender.cancelled[:, None] for sender in others)
    noise = noise.maximum(1e-6 * senders[user].power + 1e-30)
    summed, sliced = _split(senders)
    at_once = max(1, _SCORES_AT_ONCE // (samples.shape[1] * math.prod(len(senders[n].points) for n in summed)))
    excess = torch.cat(
        [
            _excess(samples[rows], noise[rows], [sender.within(rows) for sender in senders], user, summed, sliced)
            for rows in (slice(start, start + at_once) for start in range(0, len(samples), at_once))
        ]
    )
    # A wrong point may also take noise away. That counts for the frame, so that no symbol seems surer than the rest.
    raised = ideal + excess.clamp_min(0)
    weights = 1 / (variance + senders[user].power + 1e-30)  # So that no equaliser changes it.
    kept = ((ideal + excess) * weights).sum(1, keepdim=True) / (raised * weights).sum(1, keepdim=True).clamp_min(1e-30)
    return raised * kept.clamp_min(0.1)


def _split(senders: list[Sender]) -> tuple[list[int], list[int]]:
    """Those to sum over: the cancelled ones, and as many others as fit. Then the rest, strongest first."""
    total = sum(sender.power for sender in senders) + 1e-30
    summed = [number for number, sender in enumerate(senders) if sender.cancelled.any()]
    sliced: list[int] = []
    for number in sorted(range(len(senders)), key=lambda number: -float((senders[number].power / total).mean())):
        if number not in summed and senders[number].power.any():
            fits = math.prod(len(senders[n].points) for n in [*summed, number]) <= MOST_SUMS
            (summed if fits else sliced).append(number)
    return summed, sliced


def _excess(
    samples: Tensor, variance: Tensor, senders: list[Sender], user: int, summed: list[int], sliced: list[int]
) -> Tensor:
    """For each symbol, given its sample: how much more error the decisions leave than the true points would.

    Each sender that is summed over has an axis for its points, before those of frames and uses.
    """
    axes = tuple(range(len(summed)))

    def along(axis: int, values: Tensor) -> Tensor:
        return values.view(*(-1 if other == axis else 1 for other in axes), *values.shape[1:])

    parts = {n: along(axis, senders[n].points[:, None, None] * senders[n].gains) for axis, n in enumerate(summed)}
    rest = samples - sum(parts.values())
    for number in sliced:
        parts[number] = senders[number].nearest(rest)
        rest = rest - parts[number]
    distances = rest.real.square() + rest.imag.square()
    # Far terms would be denormal, which is slow.
    chances = (distances.amin(axes) - distances).div_(variance).clamp_min_(-60).exp_()
    wrong, interference, priors = samples.new_zeros(()), rest, []
    for axis, (number, part) in enumerate(parts.items()):
        sender, cancelled = senders[number], senders[number].cancelled[:, None]
        if number != user and not cancelled.all():
            interference = interference + part * ~cancelled
        if cancelled.any():
            wrong = wrong + (part - sender.points[sender.labels] * sender.gains) * cancelled
        if cancelled.any() and sender.message_bits:
            size = len(sender.points)
            decided = along(axis, torch.arange(size, device=samples.device)[:, None, None] == sender.labels)
            doubt = _doubt((chances * decided).sum(axes) / chances.sum(axes) * size, sender.message_bits)
            doubt = doubt.where(cancelled, 1)
            priors.append(doubt + (1 - doubt) * size * decided)
    for prior in priors:
        chances *= prior
    added = abs_squared(wrong) + 2 * (wrong.real * interference.real + wrong.imag * interference.imag)
    excess: Tensor = (chances * added).sum(axes) / chances.sum(axes)
    return excess


def _doubt(support: Tensor, message_bits: int) -> Tensor:
    """The share of a frame's re-encoded points that say nothing of the sent ones.

    `support` is each one's likelihood over the mean one. A failed decoding shows in samples that contradict it, and
    bisection finds the likeliest share of those. But a decoder picks the best fit of 2^bits codewords, so even a wrong
    one gains up to that many bits of likelihood. Only what it gains beyond them speaks for it.
    """
    share = support.new_full((len(support), 1), 0.5)
    for halving in range(_HALVINGS):
        slope = ((1 - support) / (share + (1 - share) * support)).sum(1, keepdim=True)
        share = share + slope.sign() * 2.0 ** -(halving + 2)
    evidence = (share + (1 - share) * support).log2().sum(1, keepdim=True)
    return share + (1 - share) * ((message_bits - evidence) * math.log(2)).sigmoid()
