"""The one place that touches Sionna, and keeps its global state out of linksim."""

import functools
from typing import Any

import torch
from torch import Tensor

from linksim.simulator.randomness import default_generators


@functools.cache
def _flat_fading(device: torch.device) -> Any:
    # The import is slow, and reseeds torch's generators at random.
    with torch.random.fork_rng(devices=range(torch.cuda.device_count())):
        from sionna.phy.channel import GenerateFlatFadingChannel

    class Seeded(GenerateFlatFadingChannel):  # type: ignore[misc]
        @property
        def torch_rng(self) -> torch.Generator:
            """Sionna would use a generator of its own, which no seed of ours reaches."""
            return default_generators(device)[-1]

    return Seeded(1, 1, precision="single", device=str(device))


def rayleigh_gains(frames: int, fades: int, device: torch.device) -> Tensor:
    """Independent CN(0, 1) gains of shape [frames, fades]."""
    gains: Tensor = _flat_fading(device)(frames * fades)
    return gains.view(frames, fades)
