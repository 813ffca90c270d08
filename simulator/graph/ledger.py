"""Counts what each transmission takes, and gives the metrics that every run has."""

import functools
import itertools
from typing import Any

import torch
from torch import Tensor

from linksim.simulator.common import formats
from linksim.simulator.common.errors import LinkError, Place
from linksim.simulator.graph.layout import Declaration
from linksim.simulator.graph.node import Node
from linksim.simulator.graph.transmissions import Plan, Transmission
from linksim.simulator.protocol.block import Block
from linksim.simulator.protocol.lengths import by_length
from linksim.simulator.protocol.medium import Medium
from linksim.simulator.protocol.ports import Anything, Batch, Direction, Ledger, Signal, header_of, tensors_in, width_of
from linksim.simulator.protocol.site import Tap, Values
from linksim.simulator.protocol.tallies import Mean, Ratio

LEDGER = "the ledger"  # No block can have this name.


class _Bookkeeper(Block):
    type_name = "ledger"
    reads_lengths = True
    slots: list[list[Transmission]]

    def _members(self, sent: list[Any]) -> list[list[tuple[Transmission, list[Any]]]]:
        values = iter(sent)
        return [[(member, [next(values) for _ in _taps(member)]) for member in slot] for slot in self.slots]

    def build(self, sent: list[Any], batch: Batch) -> None:
        """A user's block that gives each user a signal may give all the same one."""
        seen: list[tuple[object, Tensor]] = []
        self.repeated: set[Transmission] = set()
        for transmission, (value, *_) in itertools.chain(*self._members(sent)):
            if transmission.perhaps and isinstance(value, Signal):
                if any(key == transmission.perhaps and torch.equal(samples, value.samples) for key, samples in seen):
                    self.repeated.add(transmission)
                seen.append((transmission.perhaps, value.samples))

    def forward(self, sent: list[Anything], batch: Batch) -> Ledger:
        slots = [
            kept for slot in self._members(sent) if (kept := [pair for pair in slot if pair[0] not in self.repeated])
        ]
        columns = [functools.reduce(_together, itertools.starmap(_shared_entry, slot)) for slot in slots]
        table = torch.stack(columns, 2) if columns else torch.zeros(batch.size, 3, 0, device=batch.device)
        uses, energy, payload = table.unbind(1)
        return Ledger(
            uses,
            energy,
            payload,
            tuple(" + ".join(dict.fromkeys(member.tap.node.name for member, _ in slot)) for slot in slots),
            tuple(slot[0][0].direction for slot in slots),
            tuple(isinstance(slot[0][1][0], Signal) for slot in slots),
        )


def _taps(transmission: Transmission) -> list[Tap[Node]]:
    return [transmission.tap, *transmission.other_users]


def _shared_entry(transmission: Transmission, copies: list[Any]) -> Tensor:
    """A shared signal is sent if any of its users still needs it, and holds the payloads of those that do."""
    entries = torch.stack([by_length(functools.partial(_entry, transmission), [value]) for value in copies])
    return entries[0] if len(copies) == 1 else torch.cat([entries[..., :2].amax(0), entries[..., 2:].sum(0)], 1)


def _entry(transmission: Transmission, sent: Any) -> Tensor:
    """[batch, 3]: uses, energy and payload."""
    main = tensors_in(sent)[0]
    # Two real features make one complex use.
    length = -(-main[0].numel() // 2) if isinstance(sent, Tensor) else width_of(sent)
    paths = [[node.block for node in path if isinstance(node.block, Medium)] for path in transmission.ends]
    uses = {functools.reduce(lambda length, medium: medium.length_after(length), path, length) for path in paths}
    if len(uses) > 1:
        raise LinkError(
            f"the channels after {transmission.tap.node.name} take {min(uses)} and {max(uses)} uses for one signal, "
            "so it is not one transmission. Put transmit before each."
        )
    entry = main.new_zeros(len(main), 3, dtype=torch.float64)
    entry[:, 0], entry[:, 2] = uses.pop(), header_of(sent).payload or 0
    if isinstance(sent, Signal):
        entry[:, 1] = functools.reduce(
            lambda energy, medium: medium.energy_after(energy, sent), paths[0], sent.energy()
        )
    return entry


def _together(first: Tensor, second: Tensor) -> Tensor:
    return torch.cat([first[:, :1].maximum(second[:, :1]), first[:, 1:] + second[:, 1:]], 1)


def check_growth(ledger: Node, sample: Values) -> None:
    """Uses are counted where a transmission opens, so nothing may lengthen it on its way."""
    bookkeeper: Any = ledger.block
    for transmission in itertools.chain(*bookkeeper.slots):
        for earlier, later in (path[-2:] for path in transmission.paths if path[1:]):
            left, (tap, *_) = sample[earlier.key][0], later.data_taps
            if isinstance(left, Signal) and tap.node is not earlier and width_of(tap.read(sample)) > left.uses:
                raise LinkError(
                    later.where.that(
                        f"gets a longer signal from {tap.node.name} than {earlier.name} gave, within one transmission. "
                        f"Lengthen it before {earlier.name}, or put transmit before this for a second hop."
                    )
                )


class _Meter(Block):
    type_name = "meter"
    reads_lengths = stays_finite = True
    direction: Direction


class _Power(_Meter):
    def forward(self, ledger: Ledger) -> Ratio:
        has_power = (self.direction, True) in zip(ledger.directions, ledger.powered, strict=True)
        uses = ledger.total(ledger.uses, self.direction, powered_only=True) if has_power else 1.0
        return Ratio(ledger.total(ledger.energy, self.direction), uses, best="lowest")


class _Uses(_Meter):
    def forward(self, ledger: Ledger) -> Mean:
        return Mean(ledger.total(ledger.uses, self.direction), best="lowest")


def ledger_nodes(plan: Plan) -> list[Node]:
    """The ledger itself, and then its meters."""
    transmissions = [member for slot in plan.slots for member in slot]
    bookkeeper = _Bookkeeper()
    bookkeeper.slots = plan.slots
    ledger = _node(LEDGER, bookkeeper)
    ledger.inputs = [[tap for transmission in transmissions for tap in _taps(transmission)]]
    ledger.looks_at = [node for transmission in transmissions for path in transmission.paths for node in path]
    wanted: list[tuple[str, _Meter, Direction]] = [
        (formats.TX_POWER, _Power(), "forward"),
        (formats.CHANNEL_USES, _Uses(), "forward"),
    ]
    if any(transmission.direction == "feedback" for transmission in transmissions):
        wanted += [(formats.FEEDBACK_POWER, _Power(), "feedback"), (formats.FEEDBACK_USES, _Uses(), "feedback")]
    for _, meter, direction in wanted:
        meter.direction = direction
    return [ledger, *(_node(name, meter, ledger) for name, meter, _ in wanted)]


def _node(name: str, block: Block, ledger: Node | None = None) -> Node:
    declaration = Declaration(name, Place(None), type(block), {}, None, None, set())
    return Node(
        name=name, copy=0, block=block.eval(), outputs=declaration.outputs, declaration=declaration, ledger=ledger
    )
