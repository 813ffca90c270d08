"""Ways for users to share one transmission."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from linksim.blocks.base.limits import Positive
from linksim.blocks.modulation.power import POWER_HELP, Transmitter
from linksim.blocks.modulation.power_control import Per, PowerControl
from linksim.simulator.common.errors import LinkError
from linksim.simulator.protocol.ports import Signal


def require_equal_uses(signals: list[Signal]) -> None:
    if len(uses := {signal.uses for signal in signals}) > 1:
        raise LinkError(f"all users must send equally many symbols, not {sorted(uses)}.")


def summed(signals: list[Signal]) -> Tensor:
    return torch.stack([each.samples for each in signals]).sum(0)


class Superposition(Transmitter, type="superposition"):
    __doc__ = f"""Sends the sum of sqrt(share) * signal over the users, scaled so that correlated users keep the budget.

    Each user receives the sum, so the blocks after it have a copy per user. A user's gain is that of its own
    part, and the other parts count as noise.

    - `shares`: each user's share of the power, adding up to 1; equal by default.
    - `trainable`: whether training moves the shares.{POWER_HELP}"""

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
        require_equal_uses(signals)
        start = torch.tensor(self.given or [1.0] * len(signals)).log()
        self.log_shares: Tensor = nn.Parameter(start) if self.trainable else nn.Buffer(start, persistent=False)

    @property
    def shares(self) -> Tensor:
        return self.log_shares.softmax(0)

    def _parts(self, signals: list[Signal]) -> list[Signal]:
        return [each.scaled((share / each.power).sqrt()) for each, share in zip(signals, self.shares, strict=True)]

    def forward(self, signals: list[Signal]) -> list[Signal]:
        parts = self._parts(signals)
        total = self.at_budget(Signal(summed(parts)))
        alone = signals[0].payload_bits if len(signals) == 1 else None
        return [
            Signal(
                total.samples,
                total.gain * part.gain,
                total.gain**2 * (1 - share + part.noise_variance),
                self.budget,
                alone,
            )
            for part, share in zip(parts, self.shares, strict=True)
        ]

    def calibrate(self, batches: Sequence[Sequence[Any]]) -> None:
        self.control.calibrate(summed(self._parts(signals)) for (signals,) in batches)

    def summary(self) -> str:
        return "shares " + ", ".join(f"{share:.3g}" for share in self.shares.tolist())


class TimeSharing(Transmitter, type="time_sharing"):
    __doc__ = f"""Cuts the frame into a slot per user, which carries that part of the user's signal at full power.

    It stands in for `superposition` at equal channel uses and power. Outside its slot a user's gain is 0.
    {POWER_HELP}"""

    def __init__(self, budget: Positive = 1.0, per: Per = "average") -> None:
        super().__init__(budget, per)

    def build(self, signals: list[Signal]) -> None:
        require_equal_uses(signals)
        users, uses = len(signals), signals[0].uses
        if uses < users:
            raise LinkError(f"{users} users need at least as many symbols, not {uses}.")
        owners = torch.arange(uses) * users // uses
        self.slots = nn.Buffer((owners == torch.arange(users)[:, None]).float(), persistent=False)
        self.slot_control = PowerControl("example")

    def _frame(self, signals: list[Signal]) -> Tensor:
        parts = [each.samples[:, slot > 0] / each.power**0.5 for each, slot in zip(signals, self.slots, strict=True)]
        return torch.cat(
            [part * self.slot_control(part) if self.control.per == "example" else part for part in parts], 1
        )

    def forward(self, signals: list[Signal]) -> list[Signal]:
        total = self.at_budget(Signal(self._frame(signals)))
        parts = [each.scaled(slot / each.power**0.5) for each, slot in zip(signals, self.slots, strict=True)]
        return [
            Signal(total.samples, total.gain * part.gain, total.gain**2 * (1 - slot + part.noise_variance), self.budget)
            for part, slot in zip(parts, self.slots, strict=True)
        ]

    def calibrate(self, batches: Sequence[Sequence[Any]]) -> None:
        self.control.calibrate(self._frame(signals) for (signals,) in batches)
