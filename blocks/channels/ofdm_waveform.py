"""The samples in time that a frame's symbols stand for."""

import math
from typing import Annotated, Any

import torch
from pydantic import Field
from torch import Tensor

from linksim.blocks.base.limits import Width
from linksim.blocks.channels.ofdm import TDL
from linksim.simulator.common.errors import LinkError
from linksim.simulator.protocol.block import Block
from linksim.simulator.protocol.medium import Medium, Transmitter
from linksim.simulator.protocol.site import Site

Oversampling = Annotated[int, Field(ge=1, le=16, description="of the OFDM waveform.")]
Subcarriers = Annotated[
    Width | None,
    Field(
        description="it acts on the OFDM waveform with so many subcarriers, without its cyclic prefix; with 1, on the "
        "symbols themselves. By default it follows the OFDM channel or the other blocks of its transmission."
    ),
]


class Waveform:
    """A frame's samples in time, at unchanged power."""

    def __init__(self, subcarriers: int | None, oversampling: int = 1) -> None:
        self.given = subcarriers
        self.subcarriers, self.oversampling = subcarriers, oversampling

    def of(self, symbols: Tensor) -> Tensor:
        if self.subcarriers is None:
            return symbols
        width = min(self.subcarriers, symbols.shape[1])
        grid = torch.nn.functional.pad(symbols, (0, -symbols.shape[1] % width)).unflatten(1, (-1, width))
        samples: Tensor = torch.fft.ifft(grid, width * self.oversampling, norm="forward")
        return samples.flatten(1) / math.sqrt(width)

    def symbols(self, samples: Tensor, uses: int) -> Tensor:
        if self.subcarriers is None:
            return samples
        width = min(self.subcarriers, uses)
        grid: Tensor = torch.fft.fft(samples.unflatten(1, (-1, width * self.oversampling)), norm="forward")
        return grid[..., :width].flatten(1)[:, :uses] * math.sqrt(width)


class OnWaveform(Block):
    waveform: Waveform

    def attach(self, node: Site) -> None:
        node.looks_at = [other for other in _on_the_way(node) if isinstance(other.block, TDL | OnWaveform)]
        channels = {other.name: other.block.subcarriers for other in node.looks_at if isinstance(other.block, TDL)}
        if self.waveform.given is None:
            stated = {
                other.name: other.block.waveform.given for other in node.looks_at if isinstance(other.block, OnWaveform)
            }
            found = channels or {name: count for name, count in stated.items() if count}
            if len(set(found.values())) > 1:
                raise LinkError(f"{' and '.join(found)} have different subcarriers. Give this its own.")
            self.waveform.subcarriers = next(iter(found.values()), None)
        elif channels and self.waveform.given not in (1, *channels.values()):
            name, count = next(iter(channels.items()))
            raise LinkError(f"this has {self.waveform.given} subcarriers, and {name} has {count}. Leave these out.")

    def settled(self) -> dict[str, Any]:
        return {"subcarriers": self.waveform.subcarriers}


def _on_the_way(node: Site) -> list[Site]:
    """The blocks that its input passes before and after, up to a relay or a demodulator."""

    def is_relay(site: Site) -> bool:
        return isinstance(site.block, Transmitter) and any(
            isinstance(other.block, Medium) and (other.block.adds_noise or not other.block.is_hardware)
            for other in before(site)
        )

    def before(site: Site) -> list[Site]:
        wires = [tap.node for tap in site.taps if "Signal" in tap.port.kinds]
        return [found for other in wires for found in (other, *([] if is_relay(other) else before(other)))]

    def after(site: Site) -> list[Site]:
        onward = [other for other in site.consumers if other.gives("Signal") and not is_relay(other)]
        return [found for other in onward for found in (other, *after(other))]

    # A meter hands nothing on, so for it the way goes on from what it looks at.
    return list(dict.fromkeys([*before(node), *after(node if node.gives("Signal") else node.producers[0])]))
