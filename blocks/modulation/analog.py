"""Features as channel symbols, and back."""

import torch
from torch import Tensor

from linksim.blocks.modulation.modulators import Modulator, as_symbols
from linksim.simulator.common.errors import LinkError
from linksim.simulator.protocol.abilities import AddedMeter
from linksim.simulator.protocol.block import Block
from linksim.simulator.protocol.ports import Features, Signal
from linksim.simulator.protocol.site import Site, Tap


class AnalogModulator(Block, type="analog_modulator"):
    """Pairs real features into complex symbols, and scales each example to power 1.

    An odd number of features is padded with a zero.
    """

    def build(self, features: Tensor) -> None:
        self.shape = features.shape[1:]

    def forward(self, features: Features) -> Signal:
        return Signal(as_symbols(features))


class AnalogDemodulator(Block, type="analog_demodulator"):
    """Splits the received samples into real features. Without an equaliser before it, the receiver has no CSI.

    After a digital modulator it makes no decisions either, and the link gains the metric `ser`, a
    `joint_symbol_error_rate` at this block's input.

    - `of`: the modulator, whose input's shape is restored, with zeros for a frame that was cut short. Without it the
      shape is [uses, 2].
    """

    def __init__(self, of: AnalogModulator | Modulator | None = None) -> None:
        super().__init__()
        self.of = of
        if isinstance(of, Modulator):
            of.priors_wanted = True

    def added_meters(self, node: Site) -> list[AddedMeter]:
        if node.of is None or not isinstance(self.of, Modulator):
            return []
        return [AddedMeter("ser", "joint_symbol_error_rate", [Tap(node.of, 0), *node.taps])]

    def forward(self, signal: Signal) -> Features:
        reals = torch.view_as_real(signal.samples.resolve_conj())
        if self.of is None:
            return reals
        count = self.of.shape.numel()
        if signal.uses > (sent := -(-count // 2)):
            raise LinkError(f"the modulator sent {sent} symbols, but this gets {signal.uses}.")
        return torch.nn.functional.pad(reals.flatten(1), (0, count - 2 * signal.uses)).reshape(-1, *self.of.shape)
