"""Ways for users to share one transmission."""

import dataclasses

import torch
from torch import Tensor, nn

from linksim.blocks.base.limits import Positive
from linksim.blocks.modulation.power import AtBudget, Budget, Per
from linksim.blocks.modulation.power_control import PowerControl
from linksim.simulator.common.errors import LinkError
from linksim.simulator.numerics.arithmetic import inverse
from linksim.simulator.protocol.header import Header, Mix
from linksim.simulator.protocol.ports import Signal


def require_equal_uses(signals: list[Signal]) -> None:
    if len(uses := {signal.uses for signal in signals}) > 1:
        raise LinkError(f"all users must send equally many symbols, not {sorted(uses)}.")


def summed(signals: list[Signal]) -> Tensor:
    return torch.stack([each.samples for each in signals]).sum(0)


def relative(gain: Tensor | float, to: Tensor | float) -> Tensor | float:
    """Exactly 1 where they are equal, so that all receivers rank equal users alike."""
    ratio = gain * inverse(to)
    return (
        torch.where(torch.as_tensor(gain == to, device=ratio.device), 1, ratio)
        if isinstance(ratio, Tensor)
        else 1.0
        if gain == to
        else ratio
    )


def mixed(signals: list[Signal], user: int, gains: list[Tensor | float]) -> Header:
    """`gains` are relative to the user's. One user alone shares nothing."""
    return Header(
        mix=Mix(user, tuple(gains), tuple(signal.header.symbols for signal in signals)) if signals[1:] else None
    )


class Superposition(AtBudget, type="superposition"):
    """Sends the sum of sqrt(share) * signal over the users, scaled so that correlated users keep the budget.

    Each user receives the sum, so the blocks after it have a copy per user. A user's gain is that of its own
    part, and the other parts count as noise.

    - `shares`: each user's share of the power, adding up to 1; equal by default.
    - `trainable`: whether training moves the shares.
    """

    def __init__(
        self, shares: list[Positive] | None = None, trainable: bool = False, budget: Budget = 1.0, per: Per = "average"
    ) -> None:
        super().__init__(budget, per)
        if shares is not None and abs(sum(shares) - 1) > 0.011:
            raise LinkError(f"shares should add up to 1, not {sum(shares):g}. Set the total with budget.")
        self.given, self.trainable = shares, trainable

    def build(self, signals: list[Signal]) -> None:
        if self.given is not None and len(self.given) != len(signals):
            raise LinkError(f"shares has {len(self.given)} values for {len(signals)} users.")
        self.settle(signals)
        start = torch.tensor(self.given or [1.0] * len(signals)).log()
        self.log_shares: Tensor = nn.Parameter(start) if self.trainable else nn.Buffer(start, persistent=False)

    @property
    def shares(self) -> Tensor:
        return self.log_shares.softmax(0)

    def _parts(self, signals: list[Signal]) -> list[Signal]:
        require_equal_uses(signals)
        return [each.scaled((share / each.power).sqrt()) for each, share in zip(signals, self.shares, strict=True)]

    def forward(self, signals: list[Signal]) -> list[Signal]:
        parts = self._parts(signals)
        total = self.at_budget(Signal(summed(parts)))
        return [
            Signal(
                total.samples,
                total.gain * part.gain,
                total.gain**2 * (1 - share + part.noise_variance),
                self.budget,
                header=mixed(signals, user, [relative(other.gain, part.gain) for other in parts]),
            )
            for user, (part, share) in enumerate(zip(parts, self.shares, strict=True))
        ]

    def unscaled(self, given: list[Signal]) -> Tensor:
        return summed(self._parts(given))

    def summary(self) -> str:
        return "shares " + ", ".join(f"{share:.3g}" for share in self.shares.tolist())


class TimeSharing(AtBudget, type="time_sharing"):
    """Cuts the frame into a slot per user, which carries that part of the user's signal at full power.

    It stands in for `superposition` at equal channel uses and power. Outside its slot a user's gain is 0, and its
    symbols there are not sent, so no error rate counts them.
    """

    def __init__(self, budget: Budget = 1.0, per: Per = "average") -> None:
        super().__init__(budget, per)
        self.slot_control = PowerControl("example")

    def build(self, signals: list[Signal]) -> None:
        self.settle(signals)

    def _slots(self, signals: list[Signal]) -> Tensor:
        require_equal_uses(signals)
        users, uses, device = len(signals), signals[0].uses, signals[0].samples.device
        if uses < users:
            raise LinkError(f"{users} users need at least as many symbols, not {uses}.")
        return torch.arange(uses, device=device) * users // uses == torch.arange(users, device=device)[:, None]

    def unscaled(self, given: list[Signal]) -> Tensor:
        parts = [
            signal.samples[:, slot] / signal.power**0.5 for signal, slot in zip(given, self._slots(given), strict=True)
        ]
        return torch.cat(
            [part * self.slot_control(part) if self.control.per == "example" else part for part in parts], 1
        )

    def forward(self, signals: list[Signal]) -> list[Signal]:
        total, shares = self.at_budget(Signal(self.unscaled(signals))), []
        for user, (signal, slot) in enumerate(zip(signals, self._slots(signals), strict=True)):
            part, symbols = signal.scaled(slot / signal.power**0.5), signal.header.symbols
            header = dataclasses.replace(
                mixed(signals, user, [float(other == user) for other in range(len(signals))]),
                symbols=symbols._replace(sent=slot) if symbols and signals[1:] else None,
            )
            variance = total.gain**2 * ((~slot).float() + part.noise_variance)
            shares.append(Signal(total.samples, total.gain * part.gain, variance, self.budget, header=header))
        return shares
