"""The scale that brings a signal to unit power."""

from collections.abc import Iterable
from typing import Literal, Self

import torch
from torch import Tensor, nn

from linksim.simulator.protocol.ports import Signal

Per = Literal["example", "average"]

_LEAST_FRAMES = 1000  # Fewer tell too little of their own spread.


class PowerControl(nn.Module):
    """Scales each example by itself, or all by one number.

    That number is measured after training. Until then it comes from the batch, so power is never wrong.
    """

    def __init__(self, per: Per) -> None:
        super().__init__()
        self.per = per
        self.mean_power: float | None = None

    def train(self, mode: bool = True) -> Self:
        self.mean_power = None if mode else self.mean_power
        return super().train(mode)

    @property
    def is_measured(self) -> bool:
        return self.mean_power is not None and not self.training

    def forward(self, samples: Tensor) -> Tensor | float:
        if self.mean_power is not None and not self.training:
            return float(max(self.mean_power, 1e-20) ** -0.5)
        powers = Signal(samples).energy() / samples.shape[1]
        return (powers[:, None] if self.per == "example" else powers.mean()).clamp_min(1e-20).rsqrt()

    def measure(self, batches: Iterable[Tensor], tolerance: float = 0.0) -> None:
        """It stops early once the mean's standard error is below this share of it."""
        energy = uses = frames = 0.0
        moments = torch.zeros(2, dtype=torch.float64, device="cpu")
        for samples in batches:
            energies = Signal(samples).energy().double().cpu()
            powers = energies / samples.shape[1]
            energy, uses, frames = energy + float(energies.sum()), uses + samples.numel(), frames + len(samples)
            moments += torch.stack([powers.sum(), powers.square().sum()])
            mean, square = (moments / frames).tolist()
            if tolerance and frames >= _LEAST_FRAMES and square - mean**2 <= frames * (tolerance * mean) ** 2:
                break
        self.mean_power = energy / uses if uses else None
