"""The two metrics that every run has, for the whole transmitted signal."""

import torch

from linksim.simulator import formats
from linksim.simulator.block import Block, Channel
from linksim.simulator.layout import Declaration
from linksim.simulator.node import Node, Tap
from linksim.simulator.ports import Batch, Signal
from linksim.simulator.tallies import Mean


class _TransmitPower(Block):
    def forward(self, signals: list[Signal], batch: Batch) -> Mean:
        energy = sum((signal.energy() for signal in signals), torch.zeros(batch.size, device=batch.device))
        return Mean(energy / max(1, sum(signal.uses for signal in signals)))


class _ChannelUses(Block):
    def forward(self, signals: list[Signal], batch: Batch) -> Mean:
        uses = sum(signal.uses for signal in signals)
        return Mean(torch.full((batch.size,), uses, device=batch.device))


def transmission_meters(nodes: list[Node]) -> list[Node]:
    taps = _transmissions(nodes)
    return [
        Node(Declaration(name, "linksim", meter, {}, None, None, set()), 0, meter(), [taps])
        for name, meter in ((formats.TX_POWER, _TransmitPower), (formats.CHANNEL_USES, _ChannelUses))
    ]


def _transmissions(nodes: list[Node]) -> list[Tap]:
    """Each signal that enters a channel, once: a broadcast is sent once, however many users hear it."""
    receivers = [node for node in nodes if isinstance(node.block, Channel)] or [
        node for node in nodes if not (node.gives("Signal") or node.gives("Tally") or node.gives("Loss"))
    ]
    found: dict[tuple[Node, int], Tap] = {}
    for tap in (tap for node in receivers for tap in node.taps):
        carries_signal = "Signal" in tap.node.declaration.ports.outputs[tap.output].kinds
        if carries_signal and not isinstance(tap.node.block, Channel):
            found.setdefault((tap.node, tap.output), tap)
    return list(found.values())
