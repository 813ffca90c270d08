"""Turns a flowgraph's connections into typed wires."""

from collections.abc import Mapping, Set
from dataclasses import replace
from typing import NamedTuple

from linksim.simulator.common.errors import LinkError, Mistake, Place, Problems
from linksim.simulator.language.connections import Connections, End
from linksim.simulator.language.flowgraph import Flowgraph
from linksim.simulator.language.rounds import Rounds
from linksim.simulator.language.settings import PortList
from linksim.simulator.protocol.registry import block_types
from linksim.simulator.protocol.signature import Port, Ports, ports_of

_RESULTS = {"Loss", "Tally"}
_VERDICTS = {"Bits", "Features"}


class Wire(NamedTuple):
    producer: str
    output: int
    place: Place


class Wiring:
    def __init__(self, flowgraph: Flowgraph, ports: Mapping[str, Ports]) -> None:
        self._flowgraph, self._ports, self._joints = flowgraph, ports, flowgraph.expansion.joints
        names = {
            name: PortList(inputs=[port.name for port in block.inputs], outputs=[port.name for port in block.outputs])
            for name, block in ports.items()
        }
        self._connections = Connections(flowgraph, names)
        self._feeds = {
            name: [self._connections.into(name, index) for index in range(len(block.inputs))]
            for name, block in ports.items()
        }
        self._spare = {  # The blocks that may feed nothing because of their round.
            end.block
            for rounds in flowgraph.expansion.rounds
            for name, port in rounds.spare_outputs()
            if isinstance(end := self._connections.out_of(name, port, rounds.place), End)
        }
        fed = self._upstream((ports.keys() - self._joints.keys()) | self._spare, {})
        self._feeds = {name: ends for name, ends in self._feeds.items() if name in fed}  # Without idle joints.
        self._results = {name for name, block in ports.items() if any(map(block.gives, _RESULTS))}
        self.outputs = {name: tuple(self._resolved(name, port) for port in ports[name].outputs) for name in self._feeds}
        self._check_kinds()
        self._check_inputs_are_wired()
        self.wires = {  # For each block that is left, the wire into each input.
            name: [Wire(end.block, end.output, end.place) if isinstance(end, End) else None for end in ends]
            for name, ends in self._feeds.items()
        }

    def check_outputs_are_used(self) -> None:
        """A block that feeds nothing was most likely bypassed by mistake."""
        used = self._results.union(self._spare, *map(self._producers, self._feeds))
        problems, place = Problems(), self._flowgraph.document.place
        for name in self._feeds:
            if self._results and name not in used:
                problems.add(place("blocks", name).cause(f"{name} feeds nothing. Wire its output, or remove it."))
        problems.raise_if_any()

    def needed(self, ties: Mapping[str, Set[str | None]]) -> set[str]:
        """All but the blocks that are idle in their round, such as the last feedback, and that none is tied to."""
        origins = self._flowgraph.expansion.origins
        in_rounds = {name for name, origin in origins.items() if origin.in_round and self._results}
        return self._upstream(self._results | (self._feeds.keys() - in_rounds - self._joints.keys()), ties)

    def _producers(self, name: str) -> set[str]:
        return {end.block for end in self._feeds[name] if isinstance(end, End)}

    def _upstream(self, names: Set[str], ties: Mapping[str, Set[str | None]]) -> set[str]:
        reached, pending = set(names), list(names)
        while pending:
            name = pending.pop()
            new = {*self._producers(name), *filter(None, ties.get(name, ()))} - reached
            reached |= new
            pending += new
        return reached

    def _resolved(self, name: str, port: Port) -> Port:
        """A generic output takes its kinds from upstream. It stays generic if a wire is missing, or in a cycle."""
        source = port
        for _ in self._feeds:
            if not source.generic or not (ends := self._generic_feeds(name)):
                break
            name, source = ends[0].block, self._ports[ends[0].block].outputs[ends[0].output]
        return replace(port, kinds=source.kinds)

    def _generic_feeds(self, name: str) -> list[End]:
        inputs = zip(self._ports[name].inputs, self._feeds[name], strict=True)
        return [end for port, end in inputs if port.generic and isinstance(end, End)]

    def _check_kinds(self) -> None:
        problems = Problems()
        for rounds in self._flowgraph.expansion.rounds:
            with problems.noting():
                self._check_until(rounds)
        for name, ends in self._feeds.items():
            for port, end in zip(self._ports[name].inputs, ends, strict=True):
                if isinstance(end, End) and name not in self._joints:
                    with problems.noting():
                        self._check_wire(end, name, port)
        problems.raise_if_any()

    def _check_until(self, rounds: Rounds) -> None:
        if (port := rounds.repeat.until) is None:
            return
        for name in rounds.names:
            if not isinstance(end := self._connections.out_of(name, port, rounds.place), End):
                raise LinkError(end)
            given = self.outputs[end.block][end.output]
            if not given.generic and not given.kinds.keys() <= _VERDICTS:
                raise LinkError(
                    rounds.until_place.cause(
                        f"{port} gives {given.kind}, but it takes Bits or Features to say that an example is done."
                    )
                )

    def _check_wire(self, end: End, consumer: str, taken: Port) -> None:
        while end.block in self._joints:  # The user never wrote these.
            end = self._generic_feeds(end.block)[0]
        given = self.outputs[end.block][end.output]
        if given.generic or _fits(given, taken):
            return
        target = consumer if len(self._ports[consumer].inputs) == 1 else f"{consumer}.{taken.name}"
        raise LinkError(
            end.place.within(consumer).cause(
                f"{end.text} gives {given.kind}, but {target} takes {_wanted(taken)}."
                + _remedy(end.block, self.outputs[end.block], given, taken)
            )
        )

    def _check_inputs_are_wired(self) -> None:
        problems = Problems()
        for name, ends in self._feeds.items():
            ports, place = self._ports[name], self._flowgraph.document.place("blocks", name)
            kind_unknown = any(port.generic for port in ports.outputs) and not self._generic_feeds(name)
            for port, end in zip(ports.inputs, ends, strict=True):
                if isinstance(end, End) or (port.optional and not (port.generic and kind_unknown)):
                    continue
                missing = f"nothing is wired to {name}.{port.name}, which takes {_wanted(port)}. Add a line to connect."
                problems.add(end if isinstance(end, Mistake) else place.cause(missing))
        problems.raise_if_any()


def _fits(given: Port, taken: Port) -> bool:
    return _RESULTS.isdisjoint(given.kinds) if taken.generic else given.kinds.keys() <= taken.kinds.keys()


def _wanted(port: Port) -> str:
    return "any kind but Loss and Tally" if port.generic else port.kind


def _remedy(producer: str, outputs: tuple[Port, ...], given: Port, taken: Port) -> str:
    for port in outputs:
        if _fits(port, taken):
            return f" Did you mean {producer}.{port.name}?"
    converters = []
    for name, block_class in block_types().items():
        with Problems().noting():  # A user's faulty block must not hide this message.
            ports = ports_of(block_class)
            generic = any(port.generic for port in ports.inputs + ports.outputs)
            if not generic and ports.takes(given.kind) and any(map(ports.gives, taken.kinds)):
                converters.append(name)
    if not converters:
        return ""
    return f"\nBlocks that turn {given.kind} into {taken.kind}: {', '.join(converters)}."
