"""Estimates that interpolate or average the pilots, and their errors."""

import functools
from typing import NamedTuple

import torch
from torch import Tensor

from linksim.blocks.base.gain_statistics import RowStatistics
from linksim.blocks.receivers.pilot_frames import Estimate, data_places, lacks_a_pilot

_TERMS_AT_ONCE = 2**22
_LEAST_SAMPLE = 64


class _Taps(NamedTuple):
    """For each data symbol, the numbers of the pilots that it reads."""

    first: Tensor
    last: Tensor
    weight: Tensor  # Of the last, where two are interpolated.
    noise_share: Tensor  # How much of a pilot's noise is in the estimate.


class _Moments(NamedTuple):
    """Of the gain h and of its estimate e without noise."""

    mean: Tensor
    estimate_mean: Tensor
    variance: Tensor
    estimate_variance: Tensor
    covariance: Tensor
    determinant: Tensor  # A small difference, so it is taken in double precision.


def least_squares(
    heard: Tensor, noise: Tensor, statistics: RowStatistics | None, uses: int, every: int, stretch: int, average: bool
) -> Estimate:
    """`heard` [frames, pilots] holds the gains plus noise of the variance `noise` [frames or 1, 1]."""
    taps = _taps(uses, every, stretch, average, heard.device)
    gains, noise_left = _combined(heard, taps, average), noise * taps.noise_share
    if statistics is None:
        return Estimate(gains, gains, noise_left + _measured_error(heard, noise, gains, uses, every, stretch, average))
    known = _moments(statistics, every, stretch, average, heard.device)
    spread = known.estimate_variance + noise_left
    mean = known.mean + known.covariance / spread * (gains - known.estimate_mean)
    return Estimate(gains, mean, (known.determinant + known.variance * noise_left) / spread)


def _combined(heard: Tensor, taps: _Taps, average: bool) -> Tensor:
    if not average:
        return heard[:, taps.first] * (1 - taps.weight) + heard[:, taps.last] * taps.weight
    sums = torch.nn.functional.pad(heard.to(torch.complex128).cumsum(1), (1, 0))
    return (sums[:, taps.last + 1] - sums[:, taps.first]).to(heard.dtype) / (taps.last - taps.first + 1)


@functools.lru_cache(64)
@torch.inference_mode(False)
def _taps(uses: int, every: int, stretch: int, average: bool, device: torch.device) -> _Taps:
    data = data_places(uses, every)
    start = data // stretch * stretch
    first, last = (start + every - 1) // every, ((start + stretch).clamp_max(uses) - 1) // every
    if (first > last).any():
        raise lacks_a_pilot(stretch)
    if not average:
        first, last = ((data // every + step).clamp(first, last) for step in (0, 1))
    weight = (data % every).float() / every * (last > first)
    share = 1 / (last - first + 1).float() if average else weight**2 + (1 - weight) ** 2
    return _Taps(*(part.to(device) for part in (first, last, weight, share)))


@functools.lru_cache(64)
@torch.inference_mode(False)
def _moments(statistics: RowStatistics, every: int, stretch: int, average: bool, device: torch.device) -> _Moments:
    data = data_places(statistics.uses, every)
    first, last, weight, _ = _taps(statistics.uses, every, stretch, average, data.device)
    if average:  # The data of a stretch share one estimate. An even sample stands for very many pilots.
        ends, groups = torch.stack([first, last], 1).unique_consecutive(dim=0, return_inverse=True)
        counts = ends[:, 1:] - ends[:, :1] + 1
        taken = counts.clamp_max(max(_LEAST_SAMPLE, _TERMS_AT_ONCE // len(data)))
        steps = torch.arange(int(taken.max()), device="cpu")
        pilots = (ends[:, :1] + (2 * steps + 1) * counts // (2 * taken)).minimum(ends[:, 1:]) * every
        weights = (steps < taken).double() / taken
    else:
        groups, pilots = torch.arange(len(data), device="cpu"), torch.stack([first, last], 1) * every
        weights = torch.stack([1 - weight.double(), weight.double()], 1)

    def with_estimate(places: Tensor, groups: Tensor) -> Tensor:
        parts = zip(*(part.split(_TERMS_AT_ONCE // pilots.shape[1]) for part in (places, groups)), strict=True)
        return torch.cat([(statistics.covariance(at[:, None], pilots[of]) * weights[of]).sum(1) for at, of in parts])

    owners = torch.arange(len(pilots), device="cpu").repeat_interleave(pilots.shape[1])
    own = (with_estimate(pilots.flatten(), owners).real.view(pilots.shape) * weights).sum(1)[groups].clamp_min(0)
    variance, covariance = statistics.covariance(data, data).real.clamp_min(0), with_estimate(data, groups)
    means = statistics.mean(data), (statistics.mean(pilots) * weights).sum(1)[groups]
    parts = *means, variance, own, covariance, (variance * own - covariance.abs().square()).clamp_min(0)
    return _Moments(*(part.to(device, torch.complex64 if part.is_complex() else torch.float32) for part in parts))


def _measured_error(
    heard: Tensor, noise: Tensor, gains: Tensor, uses: int, every: int, stretch: int, average: bool
) -> Tensor:
    """Without statistics: how far the method misses a pilot of this frame that it leaves out, beyond the noise.

    That doubles the gap, so it errs on the safe side. With nothing to compare, the error is as large as the gain.
    """
    stretches = torch.arange(heard.shape[1], device=heard.device) * every // stretch

    def excess(misses: Tensor, noises: Tensor | float, usable: Tensor, otherwise: Tensor) -> Tensor:
        total = ((misses.abs().square() - noises * noise) * usable).sum(1, keepdim=True)
        return (total / usable.sum().clamp_min(1)).clamp_min(0).where(usable.any(), otherwise)

    unknown = gains.abs().square()
    if average:
        first, after = (torch.searchsorted(stretches, stretches, right=right) for right in (False, True))
        others = (after - first - 1).clamp_min(1)
        means = _combined(heard, _Taps(first, after - 1, others, others), average)
        return excess((heard - means) * (1 + 1 / others), 1 + 1 / others, after - first > 1, unknown)
    held = excess(heard.diff(), 2.0, stretches[1:] == stretches[:-1], unknown)
    between = excess(heard.diff().diff() / 2, 1.5, stretches[2:] == stretches[:-2], held)
    taps = _taps(uses, every, stretch, average, heard.device)
    return between.where(taps.last > taps.first, held)
