"""What both ends of a link know of a batch's frames. It travels on the wires, beside the values."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from torch import Tensor


@dataclass(frozen=True)
class Varied:
    """In place of a number that differs between examples. A block that does not read lengths never sees one."""

    values: Tensor  # [batch]


class Symbols(NamedTuple):
    """How a digital modulator made a signal: x = scale * a point of the constellation."""

    constellation: Any
    scale: Tensor | float = 1.0
    padding: int = 0  # Bits at the end of the last symbol that only fill it up.
    sent: Tensor | None = None  # [symbols]: false for one that was left out.


class Mix(NamedTuple):
    """The users whose signals add up in one, which belongs to `user`.

    Their gains are relative to that user's, so no later fade or equaliser changes them.
    """

    user: int
    gains: tuple[Tensor | float, ...]
    symbols: tuple[Symbols | None, ...]


@dataclass(frozen=True)
class Header:
    """A block's outputs inherit its inputs' header, so it sets only what it adds."""

    payloads: Mapping[Hashable, float | Varied] = field(default_factory=dict)  # Information bits, by their origin.
    notes: Mapping[int, Any] = field(default_factory=dict)  # For a block's counterpart, by the block's id.
    symbols: Symbols | None = None  # From Signal to Signal only.
    mix: Mix | None = None  # Likewise.
    sent: Tensor | None = None  # [items] of Index, Bits or LLR: false for one that was never sent.

    @property
    def payload(self) -> float | Tensor | None:
        """Information bits per example. Analog data has none."""
        if not self.payloads:
            return None
        total: float | Tensor = 0.0
        for bits in self.payloads.values():
            total = total + (bits.values if isinstance(bits, Varied) else bits)
        return total


BLANK = Header()
