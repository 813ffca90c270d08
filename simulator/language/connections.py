"""Parses `connect` and `rewire`, and follows each wire through the ports of hierarchical blocks."""

import itertools
import re
from collections.abc import Mapping
from dataclasses import dataclass

from linksim.simulator.common.errors import LinkError, Mistake, Place, Problems, suggest
from linksim.simulator.language.flowgraph import Flowgraph
from linksim.simulator.language.settings import PortList


@dataclass(frozen=True)
class End:
    """One name in a line of `connect`, with the ports that it stands for."""

    text: str
    block: str
    input: int
    output: int
    place: Place


class Connections:
    """A lookup gives the block that feeds a port or, if nothing does, the mistake that this may be."""

    def __init__(self, flowgraph: Flowgraph, ports: Mapping[str, PortList]) -> None:
        self._document, self._uses = flowgraph.document, flowgraph.subgraph_uses
        self._joints = flowgraph.expansion.joints
        # Within a hierarchical block, each of its ports is a pad: a block that hands its input on.
        self._pads = {f"{name}_{port}": name for name, use in self._uses.items() for port in use.inputs + use.outputs}
        self._ports = {**ports, **self._uses, **dict.fromkeys(self._pads, PortList(inputs=["in"], outputs=["out"]))}
        self._feeds: dict[tuple[str, int], End] = {}
        problems = Problems()
        self._read("connect", problems)
        connected = dict(self._feeds)
        self._read("rewire", problems)
        problems.raise_if_any()
        self._check_old_rewiring(connected)

    def into(self, block: str, index: int) -> End | Mistake | None:
        """None if no line leads there."""
        end = self._feeds.get((block, index))
        return self._behind_pads(end) if end else None

    def out_of(self, use: str, port: str, place: Place) -> End | Mistake:
        return self._behind_pads(End(f"{use}.{port}", use, 0, self._uses[use].outputs.index(port), place))

    def _read(self, section: str, problems: Problems) -> None:
        document = self._document
        removed = {name for name, spec in document.section("blocks").items() if spec is None}
        if not isinstance(lines := document.get(section) or [], list):
            raise LinkError(document.place(section).cause(f"{section} takes a list of lines such as `- a -> b -> c`."))
        for number, line in enumerate(lines):
            with problems.noting():
                stages = _stages(line, self._ports, removed, document.place(section, number))
                for producers, consumers in itertools.pairwise(stages):
                    for consumer in filter(None, consumers):
                        _connect(producers, consumer, self._ports, self._feeds, replace=section == "rewire")

    def _check_old_rewiring(self, connected: Mapping[tuple[str, int], End]) -> None:
        """`rewire` has the last word, even over a `connect` that was written to replace the one that it amended."""
        layers, layer = self._document.rewire_layers, self._document.layer_of("connect")
        for (name, index), wanted in connected.items():
            end = self._feeds[name, index]
            older = layers.get(end.place.within(None), layer) < layer
            if older and (end.block, end.output) != (wanted.block, wanted.output):
                raise LinkError(
                    wanted.place.within(name).cause(
                        f"{wanted.text} is wired to {name} here, but an earlier rewire replaces it ({end.place}). "
                        "Set rewire to null, or put this wire under rewire."
                    )
                )

    def _behind_pads(self, end: End) -> End | Mistake:
        """The block that really gives what comes out of a hierarchical block, or goes into one."""
        joint = None  # With nothing to hand on, a joint is no wire either.
        for _ in range(len(self._feeds) + 1):
            if end.block in self._joints:
                joint, end = joint or end, self._feeds[end.block, 0]
                continue
            if end.block in self._uses:
                if not self._uses[end.block].outputs:
                    raise LinkError(end.place.cause(f"{end.block} has no outputs."))
                owner, port = end.block, self._uses[end.block].outputs[end.output]
            elif end.block in self._pads:
                owner = self._pads[end.block]
                port = end.block.removeprefix(f"{owner}_")
            else:
                return joint or end
            inputs = self._uses[owner].inputs
            key = (owner, inputs.index(port)) if port in inputs else (f"{owner}_{port}", 0)
            if key not in self._feeds:
                unwired = end.place.within(owner).cause(f"nothing is wired to {owner}.{port}. Add a line to connect.")
                if port in inputs:
                    return unwired
                raise LinkError(unwired)
            end = self._feeds[key]
        raise LinkError(end.place.cause(f"the wires form a cycle through {end.block}. Remove one."))


def _stages(line: object, ports: Mapping[str, PortList], removed: set[str], place: Place) -> list[list[End | None]]:
    """A block that was set to null leaves a gap: its wires go with it."""
    if not isinstance(line, str) or "->" not in line:
        raise LinkError(place.cause(f"{line!r} is not a connection. Write a -> b, or a, b -> c."))
    stages = [[text.strip() for text in stage.split(",")] for stage in line.split("->")]
    live = [False, *(any(text.split(".")[0] not in removed for text in stage) for stage in stages), False]
    return [
        [
            _end(text, ports, place, receives=index > 0, sends=index < len(stages) - 1)
            if text.split(".")[0] not in removed and (live[index] or live[index + 2])
            else None
            for text in stage
        ]
        for index, stage in enumerate(stages)
    ]


def _end(text: str, ports: Mapping[str, PortList], place: Place, receives: bool, sends: bool) -> End:
    if not (match := re.fullmatch(r"(\w+)(?:\.(\w+))?", text)):
        found = repr(text) if text else "nothing"
        raise LinkError(place.cause(f"expected block or block.port beside each arrow and comma, found {found}."))
    block, port = match.groups()
    if block not in ports:
        raise LinkError(place.cause(f"{block} is not in blocks. {suggest(block, ports)}"))
    place = place.within(block)
    inputs = ports[block].inputs if receives else []
    outputs = ports[block].outputs if sends else []
    if port is not None and port not in inputs + outputs:
        role = "port" if receives and sends else "input" if receives else "output"
        raise LinkError(place.cause(f"{block} has no {role} {port}. {suggest(port, inputs + outputs)}"))
    if port in inputs:
        return End(text, block, inputs.index(port), 0, place)
    return End(text, block, 0, outputs.index(port) if port else 0, place)


def _connect(
    producers: list[End | None],
    consumer: End,
    ports: Mapping[str, PortList],
    feeds: dict[tuple[str, int], End],
    replace: bool,
) -> None:
    name, inputs = consumer.block, ports[consumer.block].inputs
    if consumer.input + len(producers) > len(inputs):
        names = ", ".join(inputs) or "none"
        raise LinkError(consumer.place.cause(f"too many wires lead into {consumer.text}. Its inputs are: {names}."))
    for index, producer in enumerate(producers, consumer.input):
        if producer and (earlier := feeds.get((name, index))) and not replace:
            raise LinkError(
                consumer.place.cause(
                    f"{name}.{inputs[index]} already has a wire from {earlier.text} "
                    f"({earlier.place}). An input takes one wire; fill several inputs with a, b -> {name}."
                )
            )
        if producer:
            feeds[name, index] = producer
