"""What the receiver knows of the channel, where that is less than everything."""

import dataclasses
import functools
import math
from typing import Annotated, Literal, NamedTuple

import torch
from pydantic import Field
from torch import Tensor

from linksim.simulator.common.errors import LinkError
from linksim.simulator.numerics.arithmetic import abs_squared
from linksim.simulator.protocol.block import Block
from linksim.simulator.protocol.medium import Channel, Receiver
from linksim.simulator.protocol.ports import Signal
from linksim.simulator.protocol.site import Site, Tap


class _Frame(NamedTuple):
    pilots: Tensor  # Their places.
    data: Tensor
    symbols: Tensor  # Those of the pilots.


class _Data(NamedTuple):
    """What the receiver knows of the signal that the pilots were put into."""

    uses: int
    gain: Tensor | float = 1.0
    noise_variance: Tensor | float = 0.0


@functools.lru_cache(64)
def _frame(length: int, every: int, device: torch.device) -> _Frame:
    places = torch.arange(length, device=device)
    # Scrambled, since equal pilots would add up to a peak in an OFDM waveform.
    quarters = torch.randint(4, places[::every].shape, generator=torch.Generator().manual_seed(0), device="cpu")
    symbols = torch.polar(torch.ones((), device="cpu"), (quarters + 0.5) * (math.pi / 2))
    return _Frame(places[::every].clone(), places[places % every > 0], symbols.to(device))


class Pilots(Block, type="pilots"):
    """Puts a known symbol, at the mean transmit power, before each group of data. Pilots count as channel uses.

    - `every`: one channel use in this many is a pilot, from the first on.
    """

    def __init__(self, every: Annotated[int, Field(ge=2, le=2**24)] = 4) -> None:
        super().__init__()
        self.every = every

    def length_after(self, length: int) -> int:
        return length + math.ceil(length / (self.every - 1))

    def forward(self, signal: Signal) -> Signal:
        if any(isinstance(known, Tensor) and known.dim() == 2 for known in (signal.gain, signal.noise_variance)):
            raise LinkError("pilots go before the channel, not after it.")
        length, device = self.length_after(signal.uses), signal.samples.device
        frame = _frame(length, self.every, device)

        def framed(data: Tensor | float, pilots: Tensor | float, *shape: int) -> Tensor:
            data = torch.as_tensor(data, device=device)
            whole = data.new_zeros(*shape, length)
            whole[..., frame.pilots], whole[..., frame.data] = pilots, data
            return whole

        amplitude = math.sqrt(signal.power)
        return dataclasses.replace(
            signal,
            samples=framed(signal.samples, amplitude * frame.symbols, len(signal.samples)),
            gain=framed(signal.gain, amplitude),
            noise_variance=framed(signal.noise_variance, 0.0),
            header=self.noted(_Data(signal.uses, signal.gain, signal.noise_variance)),
        )


class ChannelEstimator(Receiver, type="channel_estimator"):
    """Replaces the true gain by a least-squares estimate from the pilots, and removes them.

    The noise in the estimate is added to the noise variance. No estimate reaches across two fades or two OFDM
    symbols, so each needs a pilot of its own.

    - `of`: the pilots.
    - `method`: `linear` interpolates between pilots, and holds the outer ones. `average` takes the mean of a fade's
      pilots, which is better where the gain is flat.
    """

    def __init__(self, of: Pilots, method: Literal["linear", "average"] = "linear") -> None:
        super().__init__()
        self.of, self.method = of, method

    def attach(self, node: Site) -> None:
        if _source_of(_channels_before(node)[0].taps[0]).node is not node.of:
            raise LinkError("only channels may lie between the pilots and this block.")

    def forward(self, signal: Signal) -> Signal:
        sent = self.of.note_on(signal, _Data(signal.uses - math.ceil(signal.uses / self.of.every)))
        pilots, data, symbols = _frame(self.of.length_after(sent.uses), self.of.every, signal.samples.device)
        if signal.uses != len(pilots) + len(data):
            raise LinkError(f"the pilots' frame has {len(pilots) + len(data)} symbols, but this gets {signal.uses}.")
        stretch = signal.stretch or signal.uses
        # For each data symbol, the first and the last pilot of its stretch.
        start = data // stretch * stretch
        first, last = torch.searchsorted(pilots, start), torch.searchsorted(pilots, start + stretch) - 1
        if (first > last).any():
            raise LinkError(
                f"the gain is new every {stretch} symbols, and not each such stretch has a pilot. "
                f"Set every to a divisor of {stretch}."
            )
        heard = signal.samples[:, pilots] / (symbols * math.sqrt(signal.power))
        if self.method == "average":
            sums = torch.nn.functional.pad(heard.to(torch.complex128).cumsum(1), (1, 0))
            share = 1 / (last - first + 1)
            gains = (sums[:, last + 1] - sums[:, first]).to(heard.dtype) * share
        else:
            left, right = ((data // self.of.every + step).clamp(first, last) for step in (0, 1))
            weight = (data % self.of.every) / self.of.every * (right > left)
            gains, share = heard[:, left] * (1 - weight) + heard[:, right] * weight, weight**2 + (1 - weight) ** 2
        variances = torch.as_tensor(signal.noise_variance, device=data.device).expand(signal.samples.shape)
        noise = variances[:, pilots].mean(1, keepdim=True) * (1 + share)
        return dataclasses.replace(
            signal,
            stretch=None,
            samples=signal.samples[:, data],
            gain=gains * sent.gain,
            noise_variance=noise + abs_squared(gains) * sent.noise_variance,
        )


class NoCSI(Receiver, type="no_csi"):
    """A receiver that takes the channel's gain for 1. It still knows the noise level and the users' shares.

    Wire the channel's output and its input: `channel, mod -> NAME`. No sample of the second is read.
    """

    ignores, distorts = ("sent",), True

    def __init__(self) -> None:
        super().__init__()
        self._channels: list[Block] = []

    def attach(self, node: Site) -> None:
        channels = _channels_before(node)
        if _source_of(channels[0].taps[0]) != _source_of(node.taps[1]):
            raise LinkError(f"the second wire should come from {channels[0].producers[0].name}.")
        self._channels = [channel.block for channel in channels]

    def forward(self, received: Signal, sent: Signal) -> Signal:
        channels = [block for block in self._channels if isinstance(block, Channel)]
        noise = sent.noise_variance + sum(channel.noise_variance(sent) for channel in channels)
        variance = noise if channels else received.noise_variance
        return dataclasses.replace(sent, samples=received.samples, noise_variance=variance)


def _source_of(tap: Tap[Site]) -> Tap[Site]:
    """Behind the blocks that only hand a value on."""
    while tap.node.hands_on:
        tap = tap.node.taps[0]
    return tap


def _channels_before(node: Site) -> list[Site]:
    """The row of channels that feeds the node, from the transmitter on."""
    channels: list[Site] = []
    while isinstance((node := _source_of(node.taps[0]).node).block, Channel):
        if node.block.equalizes:
            raise LinkError(f"{node.name} has already used the channel's gains. Give it pilots: true instead.")
        if node.ports.inputs[0].per_user:
            raise LinkError(f"the users' signals have added up in {node.name}, so their gains cannot be told apart.")
        channels.insert(0, node)
    if not channels:
        raise LinkError(f"this goes straight after the channel, not after {node.name}.")
    return channels
