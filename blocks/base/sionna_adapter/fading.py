"""Sionna's fading models."""

import functools
import math
from typing import Any, NamedTuple

import torch
from torch import Tensor

from linksim.blocks.base.gain_statistics import clarke
from linksim.blocks.base.sionna_adapter.library import following_torch, kept, on, phy
from linksim.simulator.numerics.randomness import default_generators

LIGHT = 299_792_458.0
_DIRECT_DOPPLER = 0.7  # Of the largest shift, in a TDL: TR 38.901, 7.7.2.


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
        gains = gains.reshape(frames, -1, steps).mT
        if self.family == "cdl" and self.model in "DE":
            # By eq. 7.5-29 the direct path turns with the distance, for which Sionna takes 0. The other paths'
            # phases are uniform already, so all can turn with it.
            gains = gains * (2j * math.pi * torch.rand(frames, 1, 1, dtype=torch.float32, device=device)).exp()
        return gains, delays.reshape(frames, -1)

    def correlation(self, seconds: Tensor, hertz: Tensor) -> Tensor:
        """E[H(t + seconds, f + hertz) conj(H(t, f))], as a table [seconds, hertz]."""
        model = _multipath(self, torch.device("cpu"))
        turns = seconds[:, None] * (self.speed * self.carrier / LIGHT)
        if self.family == "tdl":
            delays, powers = model.delays, model.mean_powers.real.double()
            paths = (powers * clarke(turns)).to(torch.complex128)
            if model.los:
                direct = (2j * math.pi * _DIRECT_DOPPLER * turns).exp()
                paths[:, :1] += model.mean_power_los * (direct - clarke(turns))
        else:
            delays, k_factor = model._delays, model._k_factor.double()
            paths = model._powers * clarke(turns[..., None] * model._zoa.double().sin()).mean(2)
            if k_factor:
                paths[:, :1] += k_factor * clarke(turns * model._los_zoa.double().sin())
            paths = (paths / (1 + k_factor)).to(torch.complex128)
        table: Tensor = paths @ (-2j * math.pi * torch.outer(delays.double(), hertz)).exp()
        return table


@kept
def _multipath(given: Multipath, device: torch.device) -> Any:
    models = phy().channel.tr38901
    common = {"min_speed": given.speed, "max_speed": given.speed, **on(device)}
    if given.family == "tdl":
        return models.TDL(given.model, given.delay_spread, given.carrier, **common)

    class OverGround(models.CDL):  # type: ignore[misc, name-defined]
        def _get_velocity(self, batch_size: int) -> Tensor:
            """Sionna's also points up or down, which halves the mean square Doppler shift against a TDL."""
            velocity = super()._get_velocity(batch_size)
            heading = torch.atan2(velocity[:, 1], velocity[:, 0])
            return given.speed * torch.stack([heading.cos(), heading.sin(), torch.zeros_like(heading)], 1)

    antenna = models.AntennaArray(1, 1, "single", "V", "omni", given.carrier, **on(device))
    return OverGround(given.model, given.delay_spread, given.carrier, antenna, antenna, "downlink", **common)
