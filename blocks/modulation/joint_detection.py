"""The best decision on one user's symbols, given that other users' are in the same samples."""

from typing import NamedTuple

import torch
from torch import Tensor

from linksim.blocks.modulation.constellations import QAMGrid
from linksim.simulator.numerics.arithmetic import abs_squared, inverse, look_up, spread
from linksim.simulator.protocol.header import Symbols
from linksim.simulator.protocol.ports import Signal

MOST_SUMS = 2**12  # Of all users' points, in the plane or along an axis.
_SCORES_AT_ONCE = 2**19
_LEAST_PRIOR = 1e-6  # A point that the validation split never used can still be sent.


@torch.no_grad()
def joint_decisions(signal: Signal, own: Symbols) -> Tensor:
    """The most probable label, summed over the others' points."""
    unit = inverse(signal.gain * own.scale)
    heard, others = signal.samples * unit, _others(signal, own)
    variance = spread(signal.noise_variance * abs_squared(unit), heard)
    grids = [own.constellation, *(symbols.constellation for _, _, symbols in others)]
    if all(isinstance(grid, QAMGrid) for grid in grids) and not any(gain.is_complex() for gain, _, _ in others):
        across, up = (
            [_Alphabet(grid.levels(axis), grid.priors[grid.labels.cpu()].sum(1 - axis)) for grid in grids]
            for axis in (0, 1)
        )
        count = _affordable(across)  # No grid is higher than it is wide.
        column, row = (
            _likeliest(part, variance, levels[:count], others)
            for part, levels in ((heard.real, across), (heard.imag, up))
        )
        return look_up(own.constellation.labels.flatten(), column * len(up[0].points) + row)
    alphabets = [_Alphabet(grid.points.detach(), grid.priors) for grid in grids]
    return _likeliest(heard, variance, alphabets[: _affordable(alphabets)], others)


class _Alphabet(NamedTuple):
    points: Tensor
    priors: Tensor


Other = tuple[Tensor, Tensor, Symbols]  # The gain of its points, and its power, in the units of the user's own points.


def _others(signal: Signal, own: Symbols) -> list[Other]:
    """Those that send points, the strongest first. Analog ones stay a part of the noise."""
    if (mix := signal.header.mix) is None:
        return []
    others = []
    for user, (relative, symbols) in enumerate(zip(mix.gains, mix.symbols, strict=True)):
        gain = torch.as_tensor(relative / own.scale, device=signal.samples.device)
        if user != mix.user and symbols and gain.any():
            others.append((gain * symbols.scale, gain.abs().square(), symbols))
    return sorted(others, key=lambda other: -float(other[1].mean()))


def _affordable(alphabets: list[_Alphabet]) -> int:
    """How many users, from the first on, are summed over. The rest count as Gaussian noise."""
    sums, count = len(alphabets[0].points), 1
    while count < len(alphabets) and (sums := sums * len(alphabets[count].points)) <= MOST_SUMS:
        count += 1
    return count


def _likeliest(heard: Tensor, variance: Tensor, alphabets: list[_Alphabet], others: list[Other]) -> Tensor:
    """The user's own alphabet comes first, and then those of the others that are summed over."""
    others = others[: len(alphabets) - 1]
    removed = sum((power for _, power, _ in others), variance.new_zeros(()))
    variance = (variance - removed).maximum(1e-6 * removed).clamp_min(1e-12)  # Below that is rounding.
    log_priors = variance.new_zeros(1)
    for alphabet in [*alphabets[1:], alphabets[0]]:
        log_priors = (alphabet.priors.to(variance).clamp_min(_LEAST_PRIOR).log()[:, None] + log_priors).flatten()
    own, at_once = alphabets[0].points, max(1, _SCORES_AT_ONCE // len(log_priors))
    columns = [
        spread(column, heard).flatten().split(at_once) for column in (heard, variance, *(gain for gain, _, _ in others))
    ]
    decided = []
    for samples, noise, *gains in zip(*columns, strict=True):
        rest = samples[None]
        for gain, alphabet in zip(gains, alphabets[1:], strict=True):
            rest = (rest - alphabet.points[:, None, None] * gain).flatten(0, 1)
        distances = torch.as_tensor(abs_squared(rest - own[:, None, None]))
        scores = torch.addcdiv(log_priors.view(len(own), -1, 1), distances, noise, value=-1)
        # Far terms would be denormal, which is slow.
        decided.append(scores.sub_(scores.amax((0, 1))).clamp_min_(-60).exp_().sum(1).T.argmax(1))
    return torch.cat(decided).view(heard.shape)
