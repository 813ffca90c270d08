"""Meters for any one wire. The whole transmission is always metered, as tx_power and channel_uses."""

import torch

from linksim.simulator.block import Block
from linksim.simulator.ports import Signal
from linksim.simulator.tallies import Mean


class MeasuredPower(Block, type="measured_power"):
    """The mean of |sample|^2."""

    def forward(self, signal: Signal) -> Mean:
        return Mean(signal.energy() / signal.uses)


class ChannelUses(Block, type="channel_uses"):
    """Complex symbols per example."""

    def forward(self, signal: Signal) -> Mean:
        return Mean(torch.full((len(signal.samples),), signal.uses, device=signal.samples.device))
