"""What the receiver knows of the channel, where that is less than everything."""

import dataclasses
import math
from typing import Annotated, Any, Literal, NamedTuple

import torch
from pydantic import Field
from torch import Tensor

from linksim.blocks.base.gain_statistics import RowStatistics, states_gains
from linksim.blocks.channels.flat import AWGN
from linksim.blocks.receivers.channel_rows import all_state_gains, channels_before, source_of, statistics_of
from linksim.blocks.receivers.compression import NO_COMPRESSION, Compression, compression_of
from linksim.blocks.receivers.least_squares import least_squares
from linksim.blocks.receivers.lmmse import lmmse
from linksim.blocks.receivers.pilot_frames import Estimate, Frame, frame_of
from linksim.simulator.common.errors import LinkError
from linksim.simulator.numerics.arithmetic import abs_squared, inverse
from linksim.simulator.protocol.block import Block
from linksim.simulator.protocol.medium import Channel, Receiver, Transmitter
from linksim.simulator.protocol.ports import Signal
from linksim.simulator.protocol.site import Site

_ROUNDING = 1e-9  # Of gains in single precision, as a noise variance. A filter must not trust pilots more.


class _Data(NamedTuple):
    """What the receiver knows of the signal that the pilots were put into."""

    uses: int
    gain: Tensor | float = 1.0
    noise_variance: Tensor | float = 0.0


def _distortion(statistics: RowStatistics | None, compression: Compression) -> Tensor | float:
    """The power that no gain explains, over that of h x."""
    stated = statistics.distortion if statistics else 0.0
    return stated + (1 + stated) * compression.distortion * inverse(abs_squared(compression.gain))


class Pilots(Block, type="pilots"):
    """Puts a known symbol, at the mean transmit power, before each group of data. Pilots count as channel uses.

    After a relay that amplifies, they sound the next hop alone.

    - `every`: one channel use in this many is a pilot, from the first on.
    """

    def __init__(self, every: Annotated[int, Field(ge=2, le=2**24)] = 4) -> None:
        super().__init__()
        self.every, self._follows_transmitter = every, False

    def attach(self, node: Site) -> None:
        self._follows_transmitter = isinstance(source_of(node.taps[0]).node.block, Transmitter)

    def length_after(self, length: int) -> int:
        return length + math.ceil(length / (self.every - 1))

    def forward(self, signal: Signal) -> Signal:
        length, device = self.length_after(signal.uses), signal.samples.device
        gain, variance = (torch.as_tensor(known, device=device) for known in (signal.gain, signal.noise_variance))
        if 2 in (gain.dim(), variance.dim()) and not self._follows_transmitter:
            raise LinkError("pilots go before the channel, not after it.")
        frame = frame_of(length, self.every, device)

        def framed(data: Tensor, pilots: Tensor | float) -> Tensor:
            whole = data.new_zeros(*data.shape[:-1], length)
            whole[..., frame.pilots], whole[..., frame.data] = pilots, data
            return whole

        amplitude = math.sqrt(signal.power)
        return dataclasses.replace(
            signal,
            samples=framed(signal.samples, amplitude * frame.symbols),
            gain=framed(gain, amplitude),
            noise_variance=framed(variance, 0.0),
            stretch=None,
            header=self.noted(_Data(signal.uses, signal.gain, signal.noise_variance)),
        )


class ChannelEstimator(Receiver, type="channel_estimator"):
    """Replaces the true gain by an estimate from the pilots, and removes them.

    Each symbol's noise variance includes all the error of its estimate: noise, interpolation and extrapolation. That
    follows from the statistics that the channels state. If one states none, it is measured on each frame's pilots,
    and errs on the high side.

    - `of`: the pilots.
    - `method`: `lmmse` knows the mean and the correlation of the gains, and weighs up to 256 pilots that are near in
      frequency and time. `linear` interpolates between pilots and holds the outer ones, and `average` takes their
      mean; both stay within one fade or OFDM symbol. `auto` is `lmmse`, or `linear` without statistics.
    """

    def __init__(self, of: Pilots, method: Literal["auto", "lmmse", "linear", "average"] = "auto") -> None:
        super().__init__()
        self.of, self.given = of, method
        self._channels: list[Block] = []

    def attach(self, node: Site) -> None:
        node.looks_at = channels_before(node)
        if source_of(node.looks_at[0].taps[0]).node is not node.of:
            raise LinkError("only channels may lie between the pilots and this block.")
        silent = [channel.name for channel in node.looks_at if not states_gains(channel.block)]
        if silent and self.given == "lmmse":
            raise LinkError(f"lmmse needs statistics, and {silent[0]} has no gain_statistics of its own. Use linear.")
        self._channels = [channel.block for channel in node.looks_at]

    @property
    def method(self) -> str:
        return self.given if self.given != "auto" else "lmmse" if all_state_gains(self._channels) else "linear"

    def settled(self) -> dict[str, Any]:
        return {"method": self.method}

    def forward(self, signal: Signal) -> Signal:
        sent = self.of.note_on(signal, _Data(signal.uses - math.ceil(signal.uses / self.of.every)))
        if signal.uses != (uses := self.of.length_after(sent.uses)):
            raise LinkError(f"the pilots' frame has {uses} symbols, but this gets {signal.uses}.")
        frame, statistics = frame_of(uses, self.of.every, signal.samples.device), statistics_of(self._channels, uses)
        stated = torch.atleast_2d(torch.as_tensor(signal.noise_variance, device=frame.data.device)).expand(-1, uses)
        noise = stated[:, frame.pilots].mean(1, keepdim=True)
        on_pilots, on_data = (compression_of(self._channels, signal, places) for places in (frame.pilots, frame.data))
        gains, mean, variance = self._estimate(signal, frame, noise / signal.power, statistics, on_pilots)
        distortion = _distortion(statistics, on_data) * signal.power
        if on_data is not NO_COMPRESSION:
            mean, variance = mean * on_data.gain, variance * abs_squared(on_data.gain)
            gains = mean if self.method == "lmmse" else gains * on_pilots.gain

        # What the signal already held is faded by the true gain, so beside it only the pilots show the channel's noise.
        was_clean = isinstance(sent.noise_variance, float) and not sent.noise_variance
        missed = (abs_squared(gains - mean) + variance) * abs_squared(sent.gain)
        others = (abs_squared(mean) + variance) * (sent.noise_variance + distortion)
        if (mix := signal.header.mix) and mean is not gains:  # So that cancelling a user removes just its share.
            bias = mean * inverse(gains)
            mix = mix._replace(gains=tuple(g if user == mix.user else g * bias for user, g in enumerate(mix.gains)))
        return dataclasses.replace(
            signal,
            stretch=None,
            samples=signal.samples[:, frame.data],
            gain=gains * sent.gain,
            noise_variance=(stated[:, frame.data] if was_clean else noise) + missed + others,
            header=dataclasses.replace(signal.header, mix=mix),
        )

    def _estimate(
        self, signal: Signal, frame: Frame, noise: Tensor, statistics: RowStatistics | None, compression: Compression
    ) -> Estimate:
        """Of the gains without the compression."""
        heard, every = signal.samples[:, frame.pilots] / (frame.symbols * math.sqrt(signal.power)), self.of.every
        if compression is not NO_COMPRESSION:
            heard, noise = heard / compression.gain, noise / abs_squared(compression.gain)
        if distortion := _distortion(statistics, compression):
            noise = noise + distortion * heard.detach().abs().square().mean(1, keepdim=True)
        noise = noise.clamp_min(_ROUNDING)
        if self.method != "lmmse":
            stretch = signal.stretch or signal.uses
            return least_squares(heard, noise, statistics, signal.uses, every, stretch, self.method == "average")
        if statistics is None:
            raise LinkError("lmmse finds its channels in a flowgraph. When you call it by hand, use linear.")
        return lmmse(heard, noise, statistics, every, signal.stretch)


class NoCSI(Receiver, type="no_csi"):
    """A receiver that takes the channel's gain for 1. It still knows the noise level and the users' shares.

    The mean square of h - 1 counts as noise. It follows from the channels' statistics, and is 2 for a fading channel
    that states none. Wire the channel's output and its input: `channel, mod -> NAME`. No sample of the second is read.
    """

    ignores, distorts = ("sent",), True

    def __init__(self) -> None:
        super().__init__()
        self._channels: list[Block] = []

    def attach(self, node: Site) -> None:
        node.looks_at = channels = channels_before(node)
        if source_of(channels[0].taps[0]) != source_of(node.taps[1]):
            raise LinkError(f"the second wire should come from {channels[0].producers[0].name}.")
        self._channels = [channel.block for channel in channels]
        self.distorts = not all_state_gains(self._channels)

    def identity(self) -> str:
        """Weights that 0.2.0 trained behind an equaliser expect a variance without h - 1."""
        return "" if all(type(channel) is AWGN for channel in self._channels) else "h - 1 is noise"

    def forward(self, received: Signal, sent: Signal) -> Signal:
        channels, device = [block for block in self._channels if isinstance(block, Channel)], sent.samples.device
        noise = sum(channel.noise_variance(sent) for channel in channels)
        compression = compression_of(self._channels, received, slice(sent.uses))
        mean: Tensor
        power: Tensor | float
        if statistics := statistics_of(self._channels, sent.uses):
            places = torch.arange(sent.uses, device="cpu")
            mean, power = statistics.mean(places), statistics.power(places)
            spread = (power - abs_squared(mean)).clamp_min(0).float().to(device)
            mean, power = mean.to(device, torch.complex64), power.float().to(device)
        else:
            spread = torch.as_tensor(received.gain != sent.gain, device=device).float()
            mean, power = 1 - spread, 1.0
        mean, strength = mean * compression.gain, abs_squared(compression.gain)
        missed = abs_squared(mean - 1) + spread * strength
        others = power * strength * (sent.noise_variance + _distortion(statistics, compression) * sent.power)
        variance = (noise + others if channels else received.noise_variance) + missed * abs_squared(sent.gain)
        notes = {**sent.header.notes, **self.noted(torch.atleast_2d(2 * (1 - mean.real))).notes}
        header = dataclasses.replace(sent.header, notes=notes)
        return dataclasses.replace(sent, samples=received.samples, noise_variance=variance, header=header)

    def left_by_cancelling(self, signal: Signal) -> Tensor | float:
        left: Tensor | None = self.note_on(signal)
        return 0.0 if left is None else left[:, : signal.uses]
