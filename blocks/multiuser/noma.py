"""Users whose signals add up in the air, and the receiver that peels them off one by one."""

import dataclasses

import torch
from torch import Tensor

from linksim.blocks.modulation.modems import Modulator
from linksim.blocks.multiuser.multiple_access import Superposition, require_equal_uses, summed
from linksim.simulator.common.errors import LinkError
from linksim.simulator.graph.node import Node
from linksim.simulator.numerics.arithmetic import abs_squared, inverse, look_up
from linksim.simulator.protocol.block import SNR, Block, Channel, Decibels
from linksim.simulator.protocol.ports import Signal


class Uplink(Channel, type="uplink"):
    """One receiver hears the sum of the users' signals, and adds noise once. Each user sees the others as noise.

    Give each user a channel of its own before it, with `snr_db: noiseless`. The users share their channel uses, and
    `tx_power` is their total.

    - `snr_db`: the sum of the users' transmit budgets over the noise variance.
    - `gains_db`: each user's path gain; 0 by default.
    """

    def __init__(self, snr_db: SNR, gains_db: list[Decibels] | None = None) -> None:
        super().__init__(snr_db)
        self.gains_db = gains_db

    def build(self, signals: list[Signal]) -> None:
        require_equal_uses(signals)
        if self.gains_db and len(self.gains_db) != len(signals):
            raise LinkError(f"gains_db has {len(self.gains_db)} values for {len(signals)} users.")
        if any(torch.as_tensor(each.noise_variance).any() for each in signals):
            raise LinkError(
                "a signal that comes here already holds noise or other users. "
                "Wire it from the user's modulator, or from a channel with snr_db: noiseless."
            )

    def forward(self, signals: list[Signal]) -> list[Signal]:
        gains = self.gains_db or [0.0] * len(signals)
        parts = [each.scaled(10 ** (gain / 20)) for each, gain in zip(signals, gains, strict=True)]
        total = Signal(summed(parts), power=sum(part.power for part in parts))
        total = total.with_noise(self.noise_variance(total))
        return [
            dataclasses.replace(
                total,
                gain=part.gain,
                noise_variance=sum(
                    (abs_squared(each.gain) for each in parts if each is not part), total.noise_variance
                ),
            )
            for part in parts
        ]


class SIC(Block, type="sic"):
    """Successive interference cancellation: each user's receiver decides for the symbols of the stronger users,
    strongest first, and subtracts them. A wrong decision propagates, as in a real receiver.

    The order follows the shares after `superposition`, and each frame's received powers after `uplink`.

    - `of`: the superposition or uplink, which digital modulators feed.
    """

    def __init__(self, of: Superposition | Uplink) -> None:
        super().__init__()
        self.of = of
        self.modulators: list[Modulator] = []  # One per user. In a flowgraph, the wires say which.

    def attach(self, node: Node) -> None:
        assert node.of is not None
        for sender in node.of.producers:
            while sender.declaration.ports.takes("Signal"):
                sender = sender.producers[0]
            if not isinstance(sender.block, Modulator):
                raise LinkError(f"this subtracts decided points, so it needs a digital modulator, not {sender.name}.")
            self.modulators.append(sender.block)

    def build(self, signals: list[Signal]) -> None:
        if len(self.modulators) != len(signals):
            raise LinkError(f"this has {len(self.modulators)} modulators for {len(signals)} users.")

    def forward(self, signals: list[Signal]) -> list[Signal]:
        return [self._cancelled(signal, user, self._gains(signals, user)) for user, signal in enumerate(signals)]

    def _gains(self, signals: list[Signal], user: int) -> Tensor:
        """[users, batch, uses]: the gain of each user's symbols at this one's receiver."""
        samples = signals[user].samples
        gains = [torch.as_tensor(each.gain, device=samples.device).expand(samples.shape) for each in signals]
        if isinstance(self.of, Uplink):
            return torch.stack([each.to(samples.dtype) for each in gains])
        return gains[user] * (self.of.shares / self.of.shares[user]).sqrt()[:, None, None]

    def _cancelled(self, signal: Signal, user: int, gains: Tensor) -> Signal:
        powers = gains.abs().square()
        ranks = powers.sum(2).argsort(dim=0, descending=True, stable=True).argsort(0)
        samples = signal.samples
        for rank in range(len(gains) - 1):
            for other, modulator in enumerate(self.modulators):
                if (due := (ranks[other] == rank) & (ranks[user] > rank)).any():
                    gain = gains[other] * modulator.scale
                    decided = modulator.constellation.nearest((samples * inverse(gain)).detach())
                    samples = samples - due[:, None] * gain * look_up(modulator.constellation.points, decided)
        removed = (powers * (ranks < ranks[user])[..., None]).sum(0)
        variance = (signal.noise_variance - removed).maximum(1e-6 * removed)  # Below that is rounding.
        return dataclasses.replace(signal, samples=samples, noise_variance=variance)
