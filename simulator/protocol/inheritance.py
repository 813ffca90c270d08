"""Hands a block's outputs the header of its inputs, so that no block can lose it."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor

from linksim.simulator.common.errors import LinkError
from linksim.simulator.protocol.header import BLANK, Header, Varied
from linksim.simulator.protocol.ports import (
    LLR,
    Bits,
    Index,
    Loss,
    Signal,
    Value,
    changed,
    header_of,
    lengths_of,
    width_of,
)
from linksim.simulator.protocol.tallies import Tally

Payloads = Mapping[Hashable, float | Varied]


def inherited(result: Any, inputs: Sequence[Any], origin: int) -> Any:
    """`origin` names the block, in case a payload starts here."""
    if not isinstance(result, tuple):
        return _output(result, inputs, (origin, 0), divided=False)
    divided = sum(isinstance(output, Bits | Index) for output in result) > 1
    outputs = [_output(output, inputs, (origin, port), divided) for port, output in enumerate(result)]
    return type(result)(*outputs) if hasattr(result, "_fields") else tuple(outputs)


def _output(value: Any, inputs: Sequence[Any], origin: Hashable, divided: bool) -> Any:
    if isinstance(value, list):  # Each user's output follows that user's inputs.
        return [
            _output(item, [_of_user(given, user, len(value)) for given in inputs], (origin, user), divided)
            for user, item in enumerate(value)
        ]
    if isinstance(value, Tally | Loss) or not isinstance(value, Value | Tensor):
        return value
    parents = [item for given in inputs for item in (given if isinstance(given, list) else [given]) if item is not None]
    stated = header_of(value)
    payloads: dict[Hashable, float | Varied] = {}
    notes: dict[int, Any] = {}
    for header in map(header_of, parents):
        payloads |= header.payloads
        notes |= header.notes
    notes |= stated.notes
    if isinstance(value, Signal):
        first = next((parent.header for parent in parents if isinstance(parent, Signal)), BLANK)
        header = Header(payloads or stated.payloads, notes, stated.symbols or first.symbols, stated.mix or first.mix)
    elif isinstance(value, Bits | Index | LLR):
        carried = payloads if isinstance(value, LLR) else _carried(value, payloads, parents, origin, divided)
        header = Header(carried, notes, sent=_sent(value, parents))
    elif payloads or notes:
        header = Header(payloads, notes)
    else:
        return value
    fields: dict[str, Any] = {}
    if (bits := getattr(value, "payload_bits", None)) is not None:
        header = Header({origin: _number(bits)}, notes, header.symbols, header.mix, header.sent)
        fields["payload_bits"] = None
    # Frames of one length may still differ in their format, and later blocks must take them apart.
    if Varied in map(type, (*header.payloads.values(), *notes.values())):
        fields["lengths"] = lengths_of(value)
    return changed(value, header=header, **fields)


def _of_user(given: Any, user: int, users: int) -> Any:
    return given[user] if isinstance(given, list) and len(given) == users else given


def _number(bits: float | Tensor) -> float | Varied:
    return Varied(bits) if isinstance(bits, Tensor) else bits


def _carried(value: Bits | Index, payloads: Payloads, parents: list[Any], origin: Hashable, divided: bool) -> Payloads:
    """Redundancy adds no information, and no frame holds more than it has room for."""
    payloads = payloads or value.header.payloads
    room, bits = value.room(), Header(payloads).payload
    if room is None:
        return payloads
    if bits is None:
        return {origin: _number(room)}
    whole = next((parent.room() for parent in parents if isinstance(parent, Bits | Index)), None)
    if divided and whole is not None and _anywhere(room < whole):  # A part of a frame has its share.
        return {origin: _number(bits * _least(room / (whole + 1e-30), 1.0))}
    if not _anywhere((bits > room + 1e-6) & (room > 0)):
        return payloads
    # They are not side by side then, but mixed, as with a scrambler's key.
    for parent in parents:
        if (own := header_of(parent).payload) is not None:
            room = _least(room, own)
    return {origin: _number(room)}


def _anywhere(holds: bool | Tensor) -> bool:
    return holds if isinstance(holds, bool) else bool(holds.any())


def _least(first: float | Tensor, second: float | Tensor) -> float | Tensor:
    if isinstance(first, Tensor):
        return first.clamp_max(second)
    return second.clamp_max(first) if isinstance(second, Tensor) else min(first, second)


def _sent(value: Bits | Index | LLR, parents: list[Any]) -> Tensor | None:
    masks = [value.header.sent] if value.header.sent is not None else [header_of(parent).sent for parent in parents]
    if not (known := [mask for mask in masks if mask is not None]):
        return None
    if any(len(mask) != width_of(value) for mask in known):
        raise LinkError(
            "this needs whole frames, and part of each was never sent, as outside a time slot. "
            "For users who take turns with whole frames, give each a channel and leave the sharing out."
        )
    return known[0] if len(known) == 1 else torch.stack(known).any(0)
