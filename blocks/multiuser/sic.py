"""The receiver that peels users off one by one."""

import dataclasses
import itertools
import math
from typing import Any, Literal

import torch
from torch import Tensor

from linksim.blocks.base.gain_statistics import IgnoresGains
from linksim.blocks.modulation.demodulators import Demodulator
from linksim.blocks.multiuser.codewords import RoundTrip, round_trip_of
from linksim.blocks.multiuser.multiple_access import Superposition, relative
from linksim.blocks.multiuser.residuals import MOST_SUMS, Sender, variance_after
from linksim.blocks.multiuser.uplink import Uplink
from linksim.simulator.common.errors import LinkError
from linksim.simulator.numerics.arithmetic import inverse, look_up, spread
from linksim.simulator.protocol.header import Header, Mix, Symbols
from linksim.simulator.protocol.medium import Medium, Receiver, Transmitter
from linksim.simulator.protocol.ports import Signal
from linksim.simulator.protocol.site import Site


class SIC(Receiver, type="sic"):
    """Successive interference cancellation: each user's receiver decides what the stronger users sent, strongest
    first, and subtracts it. A wrong decision propagates, as in a real receiver. The noise variance includes what
    such decisions are expected to leave, judged from the samples.

    The order follows the shares after `superposition`, and each frame's received powers after `uplink`.

    - `of`: the superposition or uplink, which digital modulators feed.
    - `method`: `decode` runs a user's own demodulator and decoders, and encodes the result again. `slice` takes the
      nearest points. `auto` decodes the users that have a code, and slices the others.
    """

    distorts = True  # Where it decides wrongly.

    def __init__(self, of: Superposition | Uplink, method: Literal["auto", "decode", "slice"] = "auto") -> None:
        super().__init__()
        self.of, self.method = of, method
        self._round_trips: dict[int, RoundTrip] = {}
        self._blind: list[IgnoresGains | None] = []
        self._variance_is_read = True

    def attach(self, node: Site) -> None:
        assert node.of is not None
        node.looks_at = list(node.consumers)
        self._variance_is_read = not all(_only_slices(consumer) for consumer in node.consumers)
        self._blind = [_blind_receiver_before(tap.node) for tap in node.taps]
        for user in range(0 if self.method == "slice" else len(node.of.taps)):
            if round_trip := round_trip_of(node, user):
                self._round_trips[user] = round_trip
            elif self.method == "decode":
                raise LinkError(
                    f"user {user + 1} needs a code before its modulator, and after this a decoder with of on that code."
                )

    def settled(self) -> dict[str, Any]:
        return {"method": "decode"} if self._round_trips else {}

    def forward(self, signals: list[Signal]) -> list[Signal]:
        if len(signals) > 1 and not all(signal.header.mix for signal in signals):
            raise LinkError("no other users are in these signals. Wire it after the block that adds them up.")
        if self.method == "decode" and not self._round_trips:
            raise LinkError("decode finds the codes in a flowgraph. When you call it by hand, use slice.")
        return [self._cancelled(signal, signals) for signal in signals]

    def _cancelled(self, signal: Signal, signals: list[Signal]) -> Signal:
        if (mix := signal.header.mix) is None:
            return signal
        samples = signal.samples
        gains = torch.stack([spread(signal.gain * gain, samples).to(samples.dtype) for gain in mix.gains])
        powers, variance = gains.abs().square(), spread(signal.noise_variance, samples)
        ranks = self._ranks(powers, variance, mix.user)
        if blind := self._blind[mix.user] if self._blind else None:
            # From here on each user has the stated gain, and all of h - 1 is noise.
            unstated = blind.left_by_cancelling(signal) * powers
            unstated[mix.user] = 0
            variance = variance + unstated.sum(0)
        samples, variance = self._peeled(samples, variance, gains, ranks, mix, signals)
        gone = (ranks < ranks[mix.user])[..., None]
        if blind:
            variance = (variance - (unstated * ~gone).sum(0)).clamp_min(0)
        mix = mix._replace(gains=tuple(gain * ~cancelled for gain, cancelled in zip(mix.gains, gone, strict=True)))
        return dataclasses.replace(signal, samples=samples, noise_variance=variance, header=Header(mix=mix))

    def _ranks(self, powers: Tensor, variance: Tensor, user: int) -> Tensor:
        """[users, frames]: 0 for the strongest."""
        if isinstance(self.of, Superposition) and self.of.built:
            shares = self.of.shares[:, None].expand(powers.shape[:2])
        else:  # By the share of the received power, which no equaliser changes.
            shares = (powers / (powers[user] + variance).clamp_min(1e-30)).sum(2)
        return shares.argsort(dim=0, descending=True, stable=True).argsort(0)

    def _peeled(
        self, samples: Tensor, variance: Tensor, gains: Tensor, ranks: Tensor, mix: Mix, signals: list[Signal]
    ) -> tuple[Tensor, Tensor]:
        """The samples and their noise variance, without the users that rank before this one."""
        alphabets, powers = _alphabets(mix), gains.abs().square()
        senders = [
            Sender(own.constellation, gain * own.scale, power, torch.zeros_like(power, dtype=torch.int64), rank < 0)
            for own, gain, power, rank in zip(alphabets, gains.detach(), powers.detach(), ranks, strict=True)
        ]
        # An error in one decision brings on others, so they are judged together where that is affordable.
        together = math.prod(len(sender.points) for sender in senders) <= MOST_SUMS
        first = samples, variance
        for rank, other in itertools.product(range(len(gains) - 1), range(len(gains))):
            if not len(rows := ((ranks[other] == rank) & (ranks[mix.user] > rank)).nonzero()[:, 0]):
                continue
            gain, power, symbols = gains[other, rows], powers[other, rows], alphabets[other]
            rest = (variance[rows] - power).maximum(1e-6 * power)  # Below that is rounding.
            with torch.no_grad():
                left = ranks[:, rows, None] >= rank
                heard = Signal(samples[rows].detach(), gain.detach(), rest + powers[mix.user, rows])
                labels, bits = self._decided(heard, other, gains[:, rows] * left, signals[other].header, alphabets)
                senders[other].labels[rows], senders[other].cancelled[rows] = labels.long(), True
                senders[other] = senders[other]._replace(message_bits=bits)
                residual: Tensor | float = 0.0
                if self._variance_is_read or self.training:  # It costs several times as much as the link.
                    judged = [sender.within(rows) for sender in senders]
                    if not together:
                        judged = [sender.only_in(here) for sender, here in zip(judged, left, strict=True)]
                    before, stated = first if together else (samples, variance)
                    residual = variance_after(before[rows], stated[rows], judged, mix.user) - rest
            sent = gain * symbols.scale * look_up(symbols.constellation.points, labels)
            samples, variance = samples.index_add(0, rows, -sent), variance.index_copy(0, rows, rest + residual)
        return samples, variance

    def _decided(
        self, heard: Signal, user: int, gains: Tensor, header: Header, alphabets: list[Symbols]
    ) -> tuple[Tensor, int | None]:
        """The user's labels, and how many bits were decoded for them. `gains` are those of all that are left."""
        symbols = alphabets[user]
        if round_trip := self._round_trips.get(user):
            mix = Mix(user, tuple(relative(gain, heard.gain) for gain in gains), tuple(alphabets))
            return round_trip.labels(dataclasses.replace(heard, header=dataclasses.replace(header, mix=mix)))
        return symbols.constellation.nearest(heard.samples * inverse(heard.gain * symbols.scale)), None


def _alphabets(mix: Mix) -> list[Symbols]:
    for user, symbols in enumerate(mix.symbols):
        if symbols is None:
            raise LinkError(f"this subtracts decided points, so user {user + 1} needs a digital modulator.")
    return [symbols for symbols in mix.symbols if symbols]


def _blind_receiver_before(node: Site) -> IgnoresGains | None:
    while not isinstance(node.block, IgnoresGains):
        if isinstance(node.block, Medium | Transmitter) or not node.taps:
            return None
        node = node.taps[0].node
    return node.block


def _only_slices(node: Site) -> bool:
    return type(node.block) is Demodulator and not node.block.posterior and node.block.others == "noise"
