"""Features as channel symbols, without quantisation."""

import math

import torch
from torch import Tensor

from linksim.blocks.modulation.power_control import PowerControl
from linksim.simulator.common.errors import LinkError
from linksim.simulator.protocol.block import Block
from linksim.simulator.protocol.ports import Features, Signal


class AnalogModulator(Block, type="analog_modulator"):
    """Pairs real features into complex symbols, and scales each example to power 1.

    An odd number of features is padded with a zero.
    """

    def __init__(self) -> None:
        super().__init__()
        self.control = PowerControl("example")

    def build(self, features: Tensor) -> None:
        self.shape = features.shape[1:]

    def forward(self, features: Features) -> Signal:
        reals = torch.nn.functional.pad(features.flatten(1), (0, self.shape.numel() % 2))
        samples = torch.complex(reals[:, 0::2], reals[:, 1::2])
        return Signal(samples * self.control(samples))


class AnalogDemodulator(Block, type="analog_demodulator"):
    """Splits the received samples into real features. Without an equaliser before it, the receiver has no CSI.

    - `of`: the analog modulator, whose input's shape is restored. Without it the shape is [uses, 2].
    """

    def __init__(self, of: AnalogModulator | None = None) -> None:
        super().__init__()
        self.of = of

    def forward(self, signal: Signal) -> Features:
        reals = torch.view_as_real(signal.samples.resolve_conj())
        if self.of is None:
            return reals
        count = self.of.shape.numel()
        if signal.uses != math.ceil(count / 2):
            raise LinkError(f"the modulator sent {math.ceil(count / 2)} symbols, but this gets {signal.uses}.")
        return reals.flatten(1)[:, :count].reshape(-1, *self.of.shape)
