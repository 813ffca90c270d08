"""Power normalisation, and the superposition of users."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from linksim.blocks.power_control import Per, PowerControl
from linksim.blocks.sizes import Positive
from linksim.simulator.block import Block
from linksim.simulator.errors import LinkError
from linksim.simulator.ports import Signal

_POWER_HELP = """
    - `budget`: the mean power that is sent. A channel's SNR refers to it.
    - `per`: `average` applies one scale to all examples, measured on the validation split after training.
      `example` gives every example exactly the budget, by a scale that the receiver is not told.
    """


class _Transmitter(Block):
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

    def needs_calibration(self) -> bool:
        return self.built and self.control.per == "average"


class NormalizePower(_Transmitter, type="normalize_power"):
    __doc__ = f"""Scales a signal to a power budget.
    {_POWER_HELP}"""

    def __init__(self, budget: Positive = 1.0, per: Per = "average") -> None:
        super().__init__(budget, per)

    def forward(self, signal: Signal) -> Signal:
        return self.at_budget(signal)

    def calibrate(self, batches: Sequence[Sequence[Any]]) -> None:
        self.control.calibrate(signal.samples for (signal,) in batches)


class Superposition(_Transmitter, type="superposition"):
    __doc__ = f"""Sends the sum of sqrt(share) * signal over the users, scaled so that correlated users keep the budget.

    Each user receives the sum, so the blocks after it have a copy per user. A user's gain is that of its own
    part, and the other parts count as noise.

    - `shares`: each user's share of the power, adding up to 1; equal by default.
    - `trainable`: whether training moves the shares.{_POWER_HELP}"""

    def __init__(
        self,
        shares: list[Positive] | None = None,
        trainable: bool = False,
        budget: Positive = 1.0,
        per: Per = "average",
    ) -> None:
        super().__init__(budget, per)
        if shares is not None and abs(sum(shares) - 1) > 0.011:
            raise LinkError(f"shares should add up to 1, not {sum(shares):g}. Set the total with budget.")
        self.given, self.trainable = shares, trainable

    def build(self, signals: list[Signal]) -> None:
        if self.given is not None and len(self.given) != len(signals):
            raise LinkError(f"shares has {len(self.given)} values for {len(signals)} users.")
        if len(uses := {signal.uses for signal in signals}) > 1:
            raise LinkError(f"all users must send equally many symbols, not {sorted(uses)}.")
        start = torch.tensor(self.given or [1.0] * len(signals)).log()
        self.log_shares: Tensor = nn.Parameter(start) if self.trainable else nn.Buffer(start, persistent=False)

    @property
    def shares(self) -> Tensor:
        return self.log_shares.softmax(0)

    def _parts(self, signals: list[Signal]) -> list[Signal]:
        return [each.scaled((share / each.power).sqrt()) for each, share in zip(signals, self.shares, strict=True)]

    def forward(self, signals: list[Signal]) -> list[Signal]:
        parts = self._parts(signals)
        total = self.at_budget(Signal(torch.stack([part.samples for part in parts]).sum(0)))
        alone = signals[0].payload_bits if len(signals) == 1 else None
        return [
            Signal(total.samples, total.gain * part.gain, total.gain**2 * (1 - share), self.budget, alone)
            for part, share in zip(parts, self.shares, strict=True)
        ]

    def calibrate(self, batches: Sequence[Sequence[Any]]) -> None:
        self.control.calibrate(
            torch.stack([part.samples for part in self._parts(signals)]).sum(0) for (signals,) in batches
        )

    def summary(self) -> str:
        return "shares " + ", ".join(f"{share:.3g}" for share in self.shares.tolist())
