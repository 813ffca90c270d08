"""Finds a link's transmissions from the roles of its blocks, and refuses wiring that has no meaning or has two."""

from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from enum import Enum, auto

from linksim.simulator.common.errors import LinkError
from linksim.simulator.graph.node import Node, upstream
from linksim.simulator.graph.rounds import Unfinished
from linksim.simulator.protocol.medium import Declaring, Medium, Receiver, Transmitter
from linksim.simulator.protocol.ports import Direction
from linksim.simulator.protocol.site import Tap


@dataclass(eq=False)
class Transmission:
    tap: Tap[Node]  # What is sent, where it enters the first medium.
    direction: Direction
    paths: list[tuple[Node, ...]] = field(default_factory=list)  # The media that it passes, for each way that it takes.
    perhaps: Hashable = None  # Those that have the same, and the same samples, are one.
    other_users: list[Tap[Node]] = field(default_factory=list)  # Their copies of a shared signal.

    @property
    def ends(self) -> list[tuple[Node, ...]]:
        """The paths that no other goes on from."""
        return [path for path in self.paths if not any(other and other[:-1] == path for other in self.paths)]


@dataclass
class Plan:
    slots: list[list[Transmission]]  # Those of one slot add up in the air.
    crossings: dict[Node, Direction]  # The media after which data has been received.


class _Stage(Enum):
    READY = auto()  # In a transmitter.
    AMPLIFIED = auto()  # After hardware alone, which may still be a part of that transmitter.
    IN_THE_AIR = auto()  # Without noise so far.
    NOISY = auto()
    UNCLEAR = auto()  # After noise and then a block without a role.
    RECEIVED = auto()


@dataclass(frozen=True)
class _Passage:
    """What is on a wire."""

    stage: _Stage
    origin: Hashable  # Equal for wires that carry one signal to be sent.
    direction: Direction = "forward"
    ways: tuple[tuple[Transmission, tuple[Node, ...]], ...] = ()
    is_broadcast: bool = False
    declared_by: Node | None = None  # The block that said so.
    is_shared: bool = False  # Each user has a copy of one signal.
    perhaps: Hashable = None


def plan_transmissions(nodes: list[Node]) -> Plan:
    walk = _Walk(nodes)
    for node in nodes:
        walk.visit(node)
    # A medium that only a loss sees is a part of training, not of the link.
    metrics = [node for node in nodes if node.gives("Tally")]
    measured = set(upstream(nodes, metrics) if metrics else nodes)
    found = []
    for transmission in walk.transmissions.values():
        transmission.paths = [path for path in transmission.paths if not path or path[-1] in measured]
        only_hardware = all(_is_quiet_hardware(node) for path in transmission.paths for node in path)
        if transmission.paths and not (only_hardware and transmission in walk.superseded):
            _require_one_reading(nodes, transmission, walk.broadcast)
            found.append(transmission)
    crossings = {
        path[-1]: transmission.direction
        for transmission in found
        for path in transmission.paths
        if path and _is_a_crossing(path, transmission.ends)
    }
    return Plan(_slots(found), crossings)


def _is_a_crossing(path: tuple[Node, ...], ends: list[tuple[Node, ...]]) -> bool:
    if all(map(_is_quiet_hardware, path)) and not all(_is_quiet_hardware(node) for end in ends for node in end):
        return False  # A tap in the transmitter, beside the real channel.
    return path in ends or bool(path[-1].block.adds_noise)


def _is_quiet_hardware(node: Node) -> bool:
    return isinstance(node.block, Medium) and node.block.is_hardware and not node.block.adds_noise


def _slots(transmissions: list[Transmission]) -> list[list[Transmission]]:
    slots: list[tuple[set[Node], list[Transmission]]] = []
    for transmission in transmissions:
        media = {node for path in transmission.paths for node in path}
        met = [slot for slot in slots if slot[0] & media]
        slots = [slot for slot in slots if not slot[0] & media]
        slots.append((media.union(*(slot[0] for slot in met)), [*(t for slot in met for t in slot[1]), transmission]))
    return [members for _, members in slots]


class _Walk:
    def __init__(self, nodes: list[Node]) -> None:
        self.has_media = any(isinstance(node.block, Medium) for node in nodes)
        self.passages: dict[Tap[Node], _Passage] = {}
        self.transmissions: dict[Hashable, Transmission] = {}
        self.superseded: set[Transmission] = set()
        self.broadcast: set[Node] = set()  # The media that are known to hear one transmission with others.
        self.declared: dict[Node, Transmission] = {}

    def visit(self, node: Node) -> None:
        if not self.has_media:
            self._count_without_a_medium(node)
        for output, port in enumerate(node.outputs):
            if port.kinds.keys() & {"Tally", "Loss"}:
                continue
            for item in range(node.declaration.gathers) if port.per_user else [None]:
                tap = Tap(node, output, item)
                self.passages[tap] = self._through(node) if isinstance(node.block, Medium) else self._after(tap)

    def _count_without_a_medium(self, node: Node) -> None:
        """A signal that goes straight to its receiver is still sent."""
        if isinstance(node.block, Receiver) or not any(map(node.gives, ("Signal", "Tally", "Loss"))):
            for tap in node.data_taps:
                if "Signal" in tap.port.kinds and self.passages[tap].stage is _Stage.READY:
                    self._open(tap).paths = [()]

    def _open(self, tap: Tap[Node]) -> Transmission:
        passage = self.passages[tap]
        self.superseded.update(transmission for transmission, _ in passage.ways)
        opened = self.transmissions.setdefault(
            passage.origin, Transmission(tap, passage.direction, [], passage.perhaps)
        )
        if passage.is_shared and tap not in (opened.tap, *opened.other_users):
            opened.other_users.append(tap)
        declaring = passage.declared_by if passage.stage is _Stage.READY else None
        if declaring and (first := self.declared.setdefault(declaring, opened)) is not opened:
            changing = first.tap.node if tap.node is declaring else tap.node
            raise LinkError(
                changing.where.that(
                    f"changes the signal for one of the channels after {declaring.name}, which are to hear one "
                    f"transmission. Move it before {declaring.name}, or after its channel."
                )
            )
        return opened

    def _through(self, node: Node) -> _Passage:
        assert isinstance(node.block, Medium)
        quiet, ways, stages = _is_quiet_hardware(node), [], []
        signals = [tap for tap in node.data_taps if "Signal" in tap.port.kinds]
        for tap in signals or node.data_taps[:1]:
            passage = self.passages[tap]
            if passage.stage in (_Stage.UNCLEAR, _Stage.RECEIVED):
                if quiet:
                    return passage
                raise LinkError(node.where.cause(_out_of_stage(tap.node, passage.stage)))
            is_a_hop = node.block.regenerates or any(path[-1].block.regenerates for _, path in passage.ways)
            before = [(self._open(tap), ())] if passage.stage is _Stage.READY or is_a_hop else passage.ways
            ways += [(transmission, (*path, node)) for transmission, path in before]
            stages.append(passage.stage)
            if passage.is_broadcast:
                self.broadcast.add(node)
        for transmission, path in ways:
            transmission.paths += [] if path in transmission.paths else [path]
        if node.block.equalizes:
            stage = _Stage.RECEIVED
        elif node.block.adds_noise or _Stage.NOISY in stages:
            stage = _Stage.NOISY
        else:
            stage = _Stage.AMPLIFIED if quiet and _Stage.IN_THE_AIR not in stages else _Stage.IN_THE_AIR
        return replace(passage, stage=stage, ways=tuple(ways), origin=_followed(passage, node))

    def _after(self, tap: Tap[Node]) -> _Passage:
        node, block = tap.node, tap.node.block
        given = [self.passages[wire] for wire in node.data_taps]
        sending = [passage for passage in given if passage.stage in (_Stage.READY, _Stage.AMPLIFIED)]
        directions = [passage.direction for passage in sending if passage.direction == "feedback"]
        amplified = tuple(way for passage in sending for way in passage.ways)
        opened = _Passage(_Stage.READY, tap, directions[0] if directions else "forward", amplified)
        if given and given[0].is_shared and given[0] in sending:
            next_slot = replace(opened, origin=node.name, is_shared=True, is_broadcast=True)
        else:
            next_slot = opened
        if isinstance(block, Transmitter) and block.direction:
            return replace(next_slot, direction=block.direction)
        if isinstance(block, Unfinished) and sending:  # Each round is a time slot.
            return next_slot
        if isinstance(block, Declaring) and block.is_broadcast:
            return replace(given[0], is_broadcast=True, declared_by=node)
        if node.hands_on and not isinstance(block, Transmitter):
            return given[0]
        signals = [self.passages[wire] for wire in node.data_taps if "Signal" in wire.port.kinds]
        if not signals or "Signal" not in tap.port.kinds:
            return replace(opened, ways=() if signals else amplified)
        if isinstance(block, Receiver):
            return _Passage(_Stage.RECEIVED, tap)
        arrived = [passage for passage in signals if passage.stage not in (_Stage.READY, _Stage.AMPLIFIED)]
        if arrived and not isinstance(block, Transmitter):
            quiet = all(passage.stage is _Stage.IN_THE_AIR for passage in arrived)
            own = arrived if tap.item is None or len(arrived) != node.declaration.gathers else [arrived[tap.item]]
            ways = tuple(way for passage in own for way in passage.ways)
            received = any(passage.stage is _Stage.RECEIVED for passage in arrived)
            return replace(
                own[0], ways=ways, stage=_Stage.IN_THE_AIR if quiet else _Stage.RECEIVED if received else _Stage.UNCLEAR
            )
        if tap.item is not None:
            if isinstance(block, Transmitter):
                return replace(opened, origin=(node, tap.output), is_broadcast=True, is_shared=True)
            return replace(opened, perhaps=(node, tap.output))
        if arrived or len(signals) > 1:
            return opened
        return replace(signals[0], stage=_Stage.READY, origin=(_followed(signals[0], node), tap.output))


def _followed(passage: _Passage, node: Node) -> Hashable:
    return passage.origin, node.name if passage.is_shared else node


def _out_of_stage(before: Node, stage: _Stage) -> str:
    if stage is _Stage.RECEIVED:
        return (
            f"the signal from {before.name} has been through a receiver, so no channel can act on it. Move this before "
            "the receiver. For a relay, put normalize_power or transmit between them."
        )
    return (
        f"{before.name} stands between two noisy channels, and could be a relay or a part of one medium. For a relay, "
        "put normalize_power or transmit after it. Else give the earlier channel snr_db: noiseless."
    )


def _require_one_reading(nodes: list[Node], transmission: Transmission, broadcast: set[Node]) -> None:
    """One signal that reaches one receiver by two ways may be heard by two antennas, or be sent twice."""
    ends = {path[-1]: path for path in transmission.ends if path}
    if len(ends) < 2:
        return
    heard: dict[tuple[Node, int | None], set[Node]] = {}
    for node in nodes:
        if node in ends:
            heard[node, None] = {node}
        elif not (isinstance(node.block, Medium) and not _is_quiet_hardware(node)) and node.consumers:
            users = range(node.declaration.gathers) if node.outputs[0].per_user else [None]
            for user in users:
                taps = [
                    given[user] if isinstance(given, list) and user is not None else given
                    for given in node.inputs
                    if given
                ]
                flat = [
                    tap
                    for given in taps
                    for tap in (given if isinstance(given, list) else [given])
                    if tap in node.data_taps
                ]
                heard[node, user] = met = set().union(
                    *(heard.get((tap.node, tap.item)) or heard.get((tap.node, None), ()) for tap in flat)
                )
                if len(met) > 1 and not met <= broadcast:
                    names = " and ".join(sorted({end.name for end in met}))
                    raise LinkError(
                        node.where.that(
                            f"gets the signal of {transmission.tap.node.name} through {len(met)} channels ({names}): "
                            "is it sent once or several times? Put broadcast where the wire forks if it is one "
                            "transmission, as to several antennas. Put transmit before each channel that has a time "
                            "slot of its own."
                        )
                    )
