"""What clipping does to the kind of signal that is sent: a mean gain, and distortion beside it (Bussgang)."""

from typing import NamedTuple

from torch import Tensor

from linksim.blocks.channels.impairments import Clipped, Clipping
from linksim.simulator.numerics.arithmetic import abs_squared, inverse
from linksim.simulator.protocol.block import Block
from linksim.simulator.protocol.ports import Signal


class Compression(NamedTuple):
    gain: Tensor | float = 1.0
    distortion: Tensor | float = 0.0  # Its power over the transmit budget.


NO_COMPRESSION = Compression()


def compression_of(channels: list[Block], received: Signal, places: Tensor | slice) -> Compression:
    """Over these places of all the batch's frames, so that it tells nothing of a single symbol."""
    total, notes = NO_COMPRESSION, received.header.notes
    for channel in channels:
        if isinstance(channel, Clipping) and isinstance(clipped := notes.get(channel.note_key), Clipped):
            before = clipped.before[:, places]
            change = clipped.after[:, places] - before
            step = (change * before.conj()).mean() * inverse(before.abs().square().mean())
            distortion = (change - step * before).abs().square().mean() / received.power
            total = Compression(total.gain * (1 + step), total.distortion * abs_squared(1 + step) + distortion)
    return total
