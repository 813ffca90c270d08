"""Power normalisation."""

import dataclasses
from collections.abc import Sequence
from typing import Any

from linksim.blocks.base.limits import Positive
from linksim.blocks.modulation.power_control import Per, PowerControl
from linksim.simulator.protocol.block import Block
from linksim.simulator.protocol.ports import Signal

POWER_HELP = """
    - `budget`: the mean power that is sent. A channel's SNR refers to it.
    - `per`: `average` applies one scale to all examples, measured on the validation split after training.
      `example` gives every example exactly the budget, by a scale that the receiver is not told.
    """


class Transmitter(Block):
    def __init__(self, budget: float, per: Per) -> None:
        super().__init__()
        self.budget, self.control = budget, PowerControl(per)

    def at_budget(self, signal: Signal) -> Signal:
        scale = self.control(signal.samples) * self.budget**0.5
        scaled = dataclasses.replace(signal.scaled(scale), power=self.budget)
        if self.control.per == "average":
            return scaled
        # A scale for each example would be side information that no channel use paid for.
        known = signal.scaled((self.budget / signal.power) ** 0.5)
        return dataclasses.replace(scaled, gain=known.gain, noise_variance=known.noise_variance)

    def length_after(self, length: int) -> int:
        return length

    def needs_calibration(self) -> bool:
        return self.built and self.control.per == "average"


class NormalizePower(Transmitter, type="normalize_power"):
    __doc__ = f"""Scales a signal to a power budget.
    {POWER_HELP}"""

    def __init__(self, budget: Positive = 1.0, per: Per = "average") -> None:
        super().__init__(budget, per)

    def forward(self, signal: Signal) -> Signal:
        return self.at_budget(signal)

    def calibrate(self, batches: Sequence[Sequence[Any]]) -> None:
        self.control.calibrate(signal.samples for (signal,) in batches)
