"""A user's way from samples to its decoded bits and back to symbols, through the graph's own blocks."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from torch import Tensor

from linksim.blocks.modulation.modulators import Modulator
from linksim.blocks.modulation.soft_demodulation import decided
from linksim.simulator.protocol.block import Block
from linksim.simulator.protocol.medium import Channel, Medium, Transmitter
from linksim.simulator.protocol.ports import LLR, Signal
from linksim.simulator.protocol.site import Site, Tap


class RoundTrip(NamedTuple):
    receiving: list[Block]  # Up to the decoder of the outermost code.
    sending: list[Block]  # From that code up to the modulator's input.

    def labels(self, signal: Signal) -> tuple[Tensor, int]:
        """The points that the decoded codewords were sent as, and how many bits a frame's decoders gave."""
        value = _through(self.receiving, signal)
        bits = decided(value.values) if isinstance(value, LLR) else value
        return _through(self.sending, bits).values, bits.values.shape[1]


def _through(blocks: list[Block], value: Any) -> Any:
    for block in blocks:
        value = result[0] if isinstance(result := block(value), tuple) else result
    return value


def round_trip_of(node: Site, user: int) -> RoundTrip | None:
    """For a node whose counterpart adds the users up. None if this user has no code that is decoded after it."""
    assert node.of is not None
    sending = _before_the_modulator(node.of.taps[user])
    decoding = [path for path in _paths_from(Tap(node, 0, user)) if _decodes(path[-1], sending)]
    if not decoding:
        return None
    receiving = min(decoding, key=lambda path: sending.index(path[-1].of or node))
    sending = sending[sending.index(receiving[-1].of or node) :]
    node.looks_at += [*sending, *receiving]
    return RoundTrip([site.block for site in receiving], [site.block for site in sending])


def _needs_one_wire(node: Site) -> bool:
    ports = node.ports.inputs
    return bool(ports) and not ports[0].per_user and all(port.optional for port in ports[1:])


def _before_the_modulator(tap: Tap[Site]) -> list[Site]:
    """The row of blocks on bits and indices that feeds it."""
    while (isinstance(tap.node.block, Channel | Transmitter) and _needs_one_wire(tap.node)) or tap.node.hands_on:
        tap = tap.node.taps[0]
    if not isinstance(tap.node.block, Modulator):
        return []
    row: list[Site] = []
    while (tap := tap.node.taps[0]).output == 0 and _needs_one_wire(tap.node) and len(tap.node.taps) == 1:
        if isinstance(tap.node.block, Medium) or not (tap.node.gives("Bits") or tap.node.gives("Index")):
            break
        row.insert(0, tap.node)
    return row


def _paths_from(tap: Tap[Site]) -> Iterator[list[Site]]:
    """The rows of blocks that work on this wire alone, within one receiver."""
    for node in tap.node.consumers:
        sends = isinstance(node.block, Medium | Transmitter | Modulator)
        if tap in node.taps and _needs_one_wire(node) and not sends:
            yield [node]
            yield from ([node, *path] for path in _paths_from(Tap(node, 0)))


def _decodes(node: Site, sending: list[Site]) -> bool:
    """It undoes a step from bits to bits. One that only reports on hard bits, as a CRC check does, mends none."""
    if node.of not in sending or not node.of.gives("Bits") or "Bits" not in node.of.taps[0].port.kinds:
        return False
    return node.gives("Bits") and ("LLR" in node.ports.inputs[0].kinds or len(node.outputs) == 1)
