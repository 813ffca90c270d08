"""Users whose signals add up in the air."""

import dataclasses
from typing import Literal

import torch

from linksim.blocks.multiuser.multiple_access import mixed, relative, require_equal_uses, summed
from linksim.simulator.common.errors import LinkError
from linksim.simulator.numerics.arithmetic import abs_squared
from linksim.simulator.protocol.medium import Channel, Decibels
from linksim.simulator.protocol.ports import Signal
from linksim.simulator.protocol.signature import RunTime


class Uplink(Channel, type="uplink"):
    """One receiver hears the sum of the users' signals, and adds noise once. Each user sees the others as noise.

    Give each user a channel of its own before it, with `snr_db: noiseless`. The users share their channel uses, and
    `tx_power` is their total.

    - `snr_db`: the sum of the users' transmit budgets over the noise variance.
    - `gains_db`: each user's path gain; 0 by default.
    """

    def __init__(
        self, snr_db: RunTime[Decibels | Literal["noiseless"]], gains_db: list[Decibels] | None = None
    ) -> None:
        super().__init__(snr_db)
        self.gains_db = gains_db

    def build(self, signals: list[Signal]) -> None:
        if self.gains_db and len(self.gains_db) != len(signals):
            raise LinkError(f"gains_db has {len(self.gains_db)} values for {len(signals)} users.")
        if any(torch.as_tensor(each.noise_variance).any() for each in signals):
            raise LinkError(
                "a signal that comes here already holds noise or other users. "
                "Wire it from the user's modulator, or from a channel with snr_db: noiseless."
            )

    def forward(self, signals: list[Signal]) -> list[Signal]:
        require_equal_uses(signals)
        gains = self.gains_db or [0.0] * len(signals)
        parts = [each.scaled(10 ** (gain / 20)) for each, gain in zip(signals, gains, strict=True)]
        total = Signal(summed(parts), power=sum(part.power for part in parts))
        total = total.with_noise(self.noise_variance(total))
        return [
            dataclasses.replace(
                total,
                gain=part.gain,
                noise_variance=sum(
                    (abs_squared(other.gain) for other in parts if other is not part), total.noise_variance
                ),
                header=mixed(signals, user, [relative(other.gain, part.gain) for other in parts]),
            )
            for user, part in enumerate(parts)
        ]
