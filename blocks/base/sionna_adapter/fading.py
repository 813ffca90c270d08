"""Sionna's fading models."""

import functools
from typing import Any, NamedTuple

import torch
from torch import Tensor

from linksim.blocks.base.sionna_adapter.library import following_torch, kept, on, phy
from linksim.simulator.numerics.randomness import default_generators


@functools.cache
def _flat_fading(device: torch.device) -> Any:
    class Seeded(phy().channel.GenerateFlatFadingChannel):  # type: ignore[misc]
        @property
        def torch_rng(self) -> torch.Generator:
            """Sionna would use a generator of its own, which no seed of ours reaches."""
            return default_generators(device)[-1]

    return Seeded(1, 1, **on(device))


def rayleigh_gains(frames: int, fades: int, device: torch.device) -> Tensor:
    """Independent CN(0, 1) gains of shape [frames, fades]."""
    gains: Tensor = _flat_fading(device)(frames * fades)
    return gains.view(frames, fades)


class Multipath(NamedTuple):
    """A channel model of 3GPP TR 38.901, between single isotropic antennas."""

    family: str  # tdl or cdl
    model: str
    delay_spread: float
    carrier: float
    speed: float

    def paths(self, frames: int, steps: int, period: float, device: torch.device) -> tuple[Tensor, Tensor]:
        """Gains [frames, steps, paths], `period` seconds apart, and delays [frames, paths]."""
        with torch.device(device), following_torch(device):
            gains, delays = _multipath(self, device)(frames, steps, 1 / period)
        return gains.reshape(frames, -1, steps).mT, delays.reshape(frames, -1)


@kept
def _multipath(given: Multipath, device: torch.device) -> Any:
    models = phy().channel.tr38901
    common = {"min_speed": given.speed, "max_speed": given.speed, **on(device)}
    if given.family == "tdl":
        return models.TDL(given.model, given.delay_spread, given.carrier, **common)
    antenna = models.AntennaArray(1, 1, "single", "V", "omni", given.carrier, **on(device))
    return models.CDL(given.model, given.delay_spread, given.carrier, antenna, antenna, "downlink", **common)
