"""What a receiver can know of a channel before it hears a frame."""

import copy
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol, Self, runtime_checkable

import torch
from torch import Tensor

from linksim.simulator.protocol.ports import Signal

_MAKE_THE_GAINS = {"forward", "gains", "distort"}


class GainStatistics(NamedTuple):
    """The moments, over all frames, of the gain h at places in a frame.

    The functions get integer tensors on the CPU, which broadcast. They should work in double precision.
    """

    correlation: Callable[[Tensor, Tensor], Tensor | float]  # E[h[first] conj(h[second])]
    mean: Callable[[Tensor], Tensor | float] = lambda places: 0.0
    distortion: float = 0.0  # The power that no gain explains, over that of h x.


STEADY = GainStatistics(lambda first, second: 1.0, lambda places: 1.0)


class StatesGains(Protocol):
    def gain_statistics(self, uses: int) -> GainStatistics:
        """For a channel: those of a frame of this length."""


@runtime_checkable
class IgnoresGains(Protocol):
    def left_by_cancelling(self, signal: Signal) -> Tensor | float:
        """For a receiver that takes h for 1: E|h - 1|^2 - (E|h|^2 - 1), the power that cancelling a user adds."""


def states_gains(channel: object) -> bool:
    """A subclass that makes its gains in another way must state them anew."""
    for kind in type(channel).__mro__:
        if "gain_statistics" in vars(kind):
            return True
        if _MAKE_THE_GAINS & vars(kind).keys():
            break
    return False


class RowStatistics:
    """Of independent channels in a row. Equal ones share the filters that were worked out for them."""

    def __init__(self, channels: Sequence[StatesGains], uses: int) -> None:
        self.uses, self._parts = uses, [channel.gain_statistics(uses) for channel in channels]
        self.distortion = math.prod(1 + part.distortion for part in self._parts) - 1
        # A few values show whether a run-time parameter has changed them.
        places = torch.logspace(0, math.log10(uses), 16, device="cpu").long().clamp_max(uses - 1)
        probes = torch.cat([self.mean(places), self.correlation(places, places[:1] * 0)])
        self._key = (*channels, uses, self.distortion, *probes.tolist())

    def __hash__(self) -> int:
        return hash(self._key)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, RowStatistics) and self._key == other._key

    def without_mean(self) -> Self:
        """Those of the same gains at any common phase."""
        other = copy.copy(self)
        other._parts = [GainStatistics(part.correlation) for part in self._parts]
        other._key = (*self._key, None)
        return other

    def mean(self, places: Tensor) -> Tensor:
        return _product([part.mean(places) for part in self._parts], places)

    def correlation(self, first: Tensor, second: Tensor) -> Tensor:
        return _product([part.correlation(first, second) for part in self._parts], first, second)

    def covariance(self, first: Tensor, second: Tensor) -> Tensor:
        return self.correlation(first, second) - self.mean(first) * self.mean(second).conj()

    def power(self, places: Tensor) -> Tensor:
        return self.correlation(places, places).real


def _product(factors: list[Tensor | float], *places: Tensor) -> Tensor:
    product = torch.ones_like(torch.broadcast_tensors(*places)[0], dtype=torch.complex128)
    for factor in factors:
        product *= factor
    return product


def clarke(turns: Tensor) -> Tensor:
    """The correlation of paths from all sides, after so many periods of the largest Doppler shift."""
    from scipy.special import j0  # Torch's is right to 1e-7 only.

    return torch.as_tensor(j0(2 * math.pi * turns.double().numpy()), device="cpu")
