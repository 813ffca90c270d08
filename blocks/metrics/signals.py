"""Meters for any one wire. The whole transmission is always metered, as tx_power and channel_uses."""

import torch

from linksim.simulator.protocol.block import Block
from linksim.simulator.protocol.ports import Signal
from linksim.simulator.protocol.tallies import Mean


class MeasuredPower(Block, type="measured_power"):
    """The mean of |sample|^2."""

    def forward(self, signal: Signal) -> Mean:
        return Mean(signal.energy() / signal.uses)


class ChannelUses(Block, type="channel_uses"):
    """Complex symbols per example."""

    def forward(self, signal: Signal) -> Mean:
        return Mean(torch.full((len(signal.samples),), signal.uses, device=signal.samples.device))
