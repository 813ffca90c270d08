"""Power normalisation."""

import dataclasses
from collections.abc import Iterable, Sequence
from typing import Annotated, Any, Literal

from pydantic import Field
from torch import Tensor

from linksim.blocks.base.limits import Positive
from linksim.blocks.modulation.power_control import PowerControl
from linksim.simulator.protocol.medium import Transmitter
from linksim.simulator.protocol.ports import Signal

Budget = Annotated[Positive, Field(description="the mean power that is sent. A channel's SNR refers to it.")]
Per = Annotated[
    Literal["average", "example", "auto"],
    Field(
        description="`average` applies one scale to all examples, measured on those that are sent. `example` gives "
        "every example exactly the budget, by a scale that the receiver is not told. `auto` is `average` for "
        "constellation points, which such a scale would move, and else `example`."
    ),
]


class AtBudget(Transmitter):
    def __init__(self, budget: float, per: Per) -> None:
        super().__init__()
        self.budget, self.control = budget, PowerControl("example" if per == "example" else "average")
        self.per = per

    def settle(self, signals: list[Signal]) -> None:
        if self.per == "auto" and not any(signal.header.symbols for signal in signals):
            self.control.per = "example"
        self.distorts = self.control.per == "example"

    def settled(self) -> dict[str, Any]:
        return {"per": self.control.per}

    def unscaled(self, given: Any) -> Tensor:
        """The samples that it would send for its input, before the scale."""
        raise NotImplementedError

    def at_budget(self, signal: Signal) -> Signal:
        scale = self.control(signal.samples) * self.budget**0.5
        scaled = dataclasses.replace(signal.scaled(scale), power=self.budget)
        if self.control.per == "average":
            return scaled
        # A scale for each example would be side information that no channel use paid for.
        known = signal.scaled((self.budget / signal.power) ** 0.5)
        return dataclasses.replace(scaled, gain=known.gain, noise_variance=known.noise_variance)

    def needs_power_scale(self) -> bool:
        return self.control.per == "average"

    def scale_power(self, batches: Iterable[Sequence[Any]], tolerance: float = 0.0) -> None:
        self.control.measure((self.unscaled(given) for (given,) in batches), tolerance)

    def calibrate(self, batches: Sequence[Sequence[Any]]) -> None:
        """For a loop of your own. A run calls `scale_power` instead."""
        self.scale_power(batches)


class NormalizePower(AtBudget, type="normalize_power"):
    """Scales a signal to a power budget. After a channel, it is a relay that amplifies and forwards."""

    def __init__(self, budget: Budget = 1.0, per: Per = "average") -> None:
        super().__init__(budget, per)

    def build(self, signal: Signal) -> None:
        self.settle([signal])

    def unscaled(self, given: Signal) -> Tensor:
        return given.samples

    def forward(self, signal: Signal) -> Signal:
        return self.at_budget(signal)
