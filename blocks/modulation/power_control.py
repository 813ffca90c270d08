"""The scale that brings a signal to unit power."""

from collections.abc import Iterable
from typing import Literal

import torch
from torch import Tensor, nn

from linksim.simulator.protocol.ports import Signal

Per = Literal["example", "average"]


class PowerControl(nn.Module):
    """Scales each example by itself, or all by one number.

    That number is calibrated after training. Until then it comes from the batch, so power is never wrong.
    """

    def __init__(self, per: Per) -> None:
        super().__init__()
        self.per = per
        self.mean_power: float | None = None

    def forward(self, samples: Tensor) -> Tensor | float:
        if self.training:
            self.mean_power = None
        if self.mean_power is not None:
            return float(max(self.mean_power, 1e-20) ** -0.5)
        powers = Signal(samples).energy() / samples.shape[1]
        return (powers[:, None] if self.per == "example" else powers.mean()).clamp_min(1e-20).rsqrt()

    def calibrate(self, batches: Iterable[Tensor]) -> None:
        powers = torch.cat([Signal(samples).energy() / samples.shape[1] for samples in batches])
        self.mean_power = float(powers.double().mean())
