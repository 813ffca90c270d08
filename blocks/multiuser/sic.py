"""The receiver that peels users off one by one."""

import dataclasses

import torch

from linksim.blocks.multiuser.multiple_access import Superposition
from linksim.blocks.multiuser.uplink import Uplink
from linksim.simulator.common.errors import LinkError
from linksim.simulator.numerics.arithmetic import inverse, look_up
from linksim.simulator.protocol.header import Header
from linksim.simulator.protocol.medium import Receiver
from linksim.simulator.protocol.ports import Signal


class SIC(Receiver, type="sic"):
    """Successive interference cancellation: each user's receiver decides for the symbols of the stronger users,
    strongest first, and subtracts them. A wrong decision propagates, as in a real receiver.

    The order follows the shares after `superposition`, and each frame's received powers after `uplink`.

    - `of`: the superposition or uplink, which digital modulators feed.
    """

    distorts = True  # Where it decides wrongly.

    def __init__(self, of: Superposition | Uplink) -> None:
        super().__init__()
        self.of = of

    def forward(self, signals: list[Signal]) -> list[Signal]:
        if len(signals) > 1 and not all(signal.header.mix for signal in signals):
            raise LinkError("no other users are in these signals. Wire it after the block that adds them up.")
        return [_cancelled(signal) for signal in signals]


def _cancelled(signal: Signal) -> Signal:
    if (mix := signal.header.mix) is None:
        return signal
    samples = signal.samples
    gains = torch.stack(
        [
            torch.as_tensor(signal.gain * gain, device=samples.device).expand(samples.shape).to(samples.dtype)
            for gain in mix.gains
        ]
    )
    powers = gains.abs().square()
    # By the share of the received power, which no equaliser changes.
    shares = (powers / (powers[mix.user] + signal.noise_variance).clamp_min(1e-30)).sum(2)
    ranks = shares.argsort(dim=0, descending=True, stable=True).argsort(0)
    for rank in range(len(gains) - 1):
        for other, symbols in enumerate(mix.symbols):
            if symbols is None:
                raise LinkError(f"this subtracts decided points, so user {other + 1} needs a digital modulator.")
            if (due := (ranks[other] == rank) & (ranks[mix.user] > rank)).any():
                gain = gains[other] * symbols.scale
                decided = symbols.constellation.nearest((samples * inverse(gain)).detach())
                samples = samples - due[:, None] * gain * look_up(symbols.constellation.points, decided)
    gone = (ranks < ranks[mix.user])[..., None]
    removed = (powers * gone).sum(0)
    variance = (signal.noise_variance - removed).maximum(1e-6 * removed)  # Below that is rounding.
    left = mix._replace(gains=tuple(gain * ~cancelled for gain, cancelled in zip(mix.gains, gone, strict=True)))
    return dataclasses.replace(signal, samples=samples, noise_variance=variance, header=Header(mix=left))
