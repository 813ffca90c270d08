"""The two metrics that every run has, for the whole transmitted signal."""

from collections import defaultdict
from dataclasses import dataclass

import torch
from torch import Tensor

from linksim.simulator.common import formats
from linksim.simulator.common.errors import Place
from linksim.simulator.graph.layout import Declaration
from linksim.simulator.graph.node import Node, Tap
from linksim.simulator.protocol.block import Block, Medium
from linksim.simulator.protocol.ports import Batch, Bits, Signal
from linksim.simulator.protocol.tallies import Mean


@dataclass
class _Transmission:
    tap: Tap
    media: list[Node]  # Those that it passes, in order.

    def uses(self, sent: Signal | Bits) -> int:
        length = sent.uses if isinstance(sent, Signal) else sent.values.shape[1]
        for node in self.media:
            length = node.block.length_after(length)
        return length

    def energy(self, sent: Signal) -> Tensor:
        energy = sent.energy()
        for node in self.media:
            assert isinstance(node.block, Medium)
            energy = node.block.energy_after(energy, sent)
        return energy


class _Meter(Block):
    def __init__(self, transmissions: list[_Transmission]) -> None:
        super().__init__()
        self.transmissions = transmissions

    def uses(self, sent: list[Signal | Bits]) -> int:
        """Users whose signals add up in the air share their channel uses."""
        shared: dict[object, int] = defaultdict(int)
        for each, value in zip(self.transmissions, sent, strict=True):
            key = next((node for node in each.media if node.declaration.gathers > 1), id(each))
            shared[key] = max(shared[key], each.uses(value))
        return sum(shared.values())


class _TransmitPower(_Meter):
    def forward(self, sent: list[Signal | Bits], batch: Batch) -> Mean:
        pairs = zip(self.transmissions, sent, strict=True)
        energies = (each.energy(value) for each, value in pairs if isinstance(value, Signal))
        return Mean(sum(energies, torch.zeros(batch.size, device=batch.device)) / max(1, self.uses(sent)))


class _ChannelUses(_Meter):
    def forward(self, sent: list[Signal | Bits], batch: Batch) -> Mean:
        return Mean(torch.full((batch.size,), self.uses(sent), device=batch.device))


def transmission_meters(nodes: list[Node]) -> list[Node]:
    found = _transmissions(nodes)
    taps = [each.tap for each in found]
    media = [node for each in found for node in each.media]
    return [
        Node(Declaration(name, Place("linksim"), meter, {}, None, None, set()), 0, meter(found), [taps], looks_at=media)
        for name, meter in ((formats.TX_POWER, _TransmitPower), (formats.CHANNEL_USES, _ChannelUses))
    ]


def _transmissions(nodes: list[Node]) -> list[_Transmission]:
    """What enters a medium, once: a broadcast is sent once, however many users hear it."""
    receivers = [node for node in nodes if isinstance(node.block, Medium)] or [
        node for node in nodes if not (node.gives("Signal") or node.gives("Tally") or node.gives("Loss"))
    ]
    found: dict[object, _Transmission] = {}
    for node in receivers:
        wanted = {"Signal", "Bits"} if isinstance(node.block, Medium) else {"Signal"}
        for tap in node.taps:
            if wanted & tap.node.declaration.ports.outputs[tap.output].kinds.keys() and not _is_received(tap):
                found.setdefault((tap.node.name, _origin(tap)[:2]), _Transmission(tap, _media_from(node)))
    return list(found.values())


def _origin(tap: Tap) -> Tap:
    """Where a signal was made, before the blocks that only reshape it."""
    while len(tap.node.taps) == 1 and tap.node.declaration.ports.takes("Signal") and tap.node.gives("Signal"):
        tap = tap.node.taps[0]
    return tap


def _is_received(tap: Tap) -> bool:
    return isinstance(tap.node.block, Medium)


def _media_from(node: Node) -> list[Node]:
    if not isinstance(node.block, Medium):
        return []
    return [node, *next(filter(None, map(_media_from, node.consumers)), [])]
