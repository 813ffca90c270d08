"""What the receiver knows of the channel, where that is less than everything."""

import dataclasses
import math
from typing import Annotated, Literal

import torch
from pydantic import Field
from torch import Tensor

from linksim.simulator.common.errors import LinkError
from linksim.simulator.graph.node import Node
from linksim.simulator.numerics.arithmetic import abs_squared
from linksim.simulator.protocol.block import Block, Channel
from linksim.simulator.protocol.ports import Signal


class Pilots(Block, type="pilots"):
    """Puts a known symbol, at the mean transmit power, before each group of data. Pilots count as channel uses.

    - `every`: one channel use in this many is a pilot, from the first on.
    """

    def __init__(self, every: Annotated[int, Field(ge=2, le=2**24)] = 4) -> None:
        super().__init__()
        self.every = every

    def length_after(self, length: int) -> int:
        return length + math.ceil(length / (self.every - 1))

    def build(self, signal: Signal) -> None:
        places = torch.arange(self.length_after(signal.uses))
        self.places = torch.nn.Buffer(places[:: self.every].clone(), persistent=False)
        self.data_places = torch.nn.Buffer(places[places % self.every > 0], persistent=False)
        # Scrambled, since equal pilots would add up to a peak in an OFDM waveform.
        quarters = torch.randint(4, self.places.shape, generator=torch.Generator().manual_seed(0))
        self.symbols = torch.nn.Buffer(torch.polar(torch.ones(()), (quarters + 0.5) * (math.pi / 2)), persistent=False)

    def forward(self, signal: Signal) -> Signal:
        if signal.uses != len(self.data_places):
            raise LinkError(f"this has frames of {len(self.data_places)} symbols, not {signal.uses}.")
        if any(isinstance(each, Tensor) and each.dim() == 2 for each in (signal.gain, signal.noise_variance)):
            raise LinkError("pilots go before the channel, not after it.")
        self.data = signal  # The receiver knows its gain and variance, which no frame changes.

        def framed(data: Tensor | float, pilots: Tensor | float, *shape: int) -> Tensor:
            data = torch.as_tensor(data, device=self.places.device)
            frame = data.new_zeros(*shape, self.length_after(signal.uses))
            frame[..., self.places], frame[..., self.data_places] = pilots, data
            return frame

        amplitude = math.sqrt(signal.power)
        return dataclasses.replace(
            signal,
            samples=framed(signal.samples, amplitude * self.symbols, len(signal.samples)),
            gain=framed(signal.gain, amplitude),
            noise_variance=framed(signal.noise_variance, 0.0),
        )


class ChannelEstimator(Block, type="channel_estimator"):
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

    def attach(self, node: Node) -> None:
        if _channels_before(node)[0].producers[0] is not node.of:
            raise LinkError("only channels may lie between the pilots and this block.")

    def forward(self, signal: Signal) -> Signal:
        pilots, data, sent = self.of.places, self.of.data_places, self.of.data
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
        heard = signal.samples[:, pilots] / (self.of.symbols * math.sqrt(sent.power))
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
            sent,
            samples=signal.samples[:, data],
            gain=gains * sent.gain,
            noise_variance=noise + abs_squared(gains) * sent.noise_variance,
        )


class NoCSI(Block, type="no_csi"):
    """A receiver that takes the channel's gain for 1. It still knows the noise level and the users' shares.

    Wire the channel's output and its input: `channel, mod -> NAME`. No sample of the second is read.
    """

    def __init__(self) -> None:
        super().__init__()
        self._channels: list[Node] = []

    def attach(self, node: Node) -> None:
        self._channels = _channels_before(node)
        if self._channels[0].taps[0] != node.taps[1]:
            raise LinkError(f"the second wire should come from {self._channels[0].producers[0].name}.")

    def forward(self, received: Signal, sent: Signal) -> Signal:
        channels = [node.block for node in self._channels if isinstance(node.block, Channel)]
        noise = sent.noise_variance + sum(channel.noise_variance(sent) for channel in channels)
        variance = noise if channels else received.noise_variance
        return dataclasses.replace(sent, samples=received.samples, noise_variance=variance)


def _channels_before(node: Node) -> list[Node]:
    """The row of channels that feeds the node, from the transmitter on."""
    channels: list[Node] = []
    while isinstance((node := node.producers[0]).block, Channel):
        if node.block.equalizes:
            raise LinkError(f"{node.name} has already used the channel's gains. Give it pilots: true instead.")
        if node.declaration.gathers > 1:
            raise LinkError(f"the users' signals have added up in {node.name}, so their gains cannot be told apart.")
        channels.insert(0, node)
    if not channels:
        raise LinkError(f"this goes straight after the channel, not after {node.name}.")
    return channels
