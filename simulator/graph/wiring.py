"""Parses `connect` into typed wires."""

import itertools
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from linksim.simulator.common.errors import LinkError, Place, Problems, suggest
from linksim.simulator.language.flowgraph import Flowgraph
from linksim.simulator.language.subgraphs import PortList
from linksim.simulator.protocol.registry import block_types
from linksim.simulator.protocol.signature import Port, Ports, ports_of


class Wire(NamedTuple):
    producer: str
    output: int
    place: Place


@dataclass(frozen=True)
class _End:
    """One name in a line of `connect`, with the ports that it stands for."""

    text: str
    block: str
    input: int
    output: int
    place: Place


def parse_wires(flowgraph: Flowgraph, ports: Mapping[str, Ports]) -> dict[str, list[Wire]]:
    """For each block, the wire into each of its inputs."""
    document, uses = flowgraph.document, flowgraph.subgraph_uses
    names = {
        name: PortList(inputs=[port.name for port in each.inputs], outputs=[port.name for port in each.outputs])
        for name, each in ports.items()
    }
    # Within a hierarchical block, each of its ports is a pad: a block that hands its input on.
    pads = {f"{name}_{port}": name for name, each in uses.items() for port in each.inputs + each.outputs}
    names |= uses | dict.fromkeys(pads, PortList(inputs=["in"], outputs=["out"]))
    removed = {name for name, spec in document.section("blocks").items() if spec is None}
    problems = Problems()
    feeds: dict[tuple[str, int], _End] = {}
    for section in ("connect", "rewire"):
        lines = document.get(section) or []
        if not isinstance(lines, list):
            raise LinkError(document.place(section).cause(f"{section} takes a list of lines such as `- a -> b -> c`."))
        for number, line in enumerate(lines):
            with problems.noting():
                stages = _stages(line, names, removed, document.place(section, number))
                for producers, consumers in itertools.pairwise(stages):
                    for consumer in filter(None, consumers):
                        _connect(producers, consumer, names, feeds, replace=section == "rewire")
    problems.raise_if_any()
    feeds = {key: _behind_pads(end, feeds, uses, pads) for key, end in feeds.items() if key[0] in ports}
    for (name, index), producer in feeds.items():
        with problems.noting():
            _check_kinds(producer, name, index, ports)
    problems.raise_if_any()
    wires: dict[str, list[Wire]] = {name: [] for name in ports}
    for name, block_ports in ports.items():
        for index, port in enumerate(block_ports.inputs):
            if end := feeds.get((name, index)):
                wires[name].append(Wire(end.block, end.output, end.place))
            else:
                problems.add(
                    document.place("blocks", name).cause(
                        f"nothing is wired to {name}.{port.name}, which takes {port.kind}. Add a line to connect."
                    )
                )
    problems.raise_if_any()
    return wires


def _behind_pads(
    end: _End, feeds: Mapping[tuple[str, int], _End], uses: Mapping[str, PortList], pads: Mapping[str, str]
) -> _End:
    """The block that really gives what comes out of a hierarchical block, or goes into one."""
    for _ in range(len(feeds) + 1):
        if end.block in uses:
            if not uses[end.block].outputs:
                raise LinkError(end.place.cause(f"{end.block} has no outputs."))
            owner, port = end.block, uses[end.block].outputs[end.output]
        elif end.block in pads:
            owner, port = pads[end.block], end.block.removeprefix(f"{pads[end.block]}_")
        else:
            return end
        key = (owner, uses[owner].inputs.index(port)) if port in uses[owner].inputs else (f"{owner}_{port}", 0)
        if key not in feeds:
            raise LinkError(end.place.cause(f"nothing is wired to {owner}.{port}. Add a line to connect."))
        end = feeds[key]
    raise LinkError(end.place.cause(f"the wires form a cycle through {end.block}. Remove one."))


def _stages(line: object, ports: Mapping[str, PortList], removed: set[str], place: Place) -> list[list[_End | None]]:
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


def _end(text: str, ports: Mapping[str, PortList], place: Place, receives: bool, sends: bool) -> _End:
    if not (match := re.fullmatch(r"(\w+)(?:\.(\w+))?", text)):
        found = repr(text) if text else "nothing"
        raise LinkError(place.cause(f"expected block or block.port beside each arrow and comma, found {found}."))
    block, port = match.groups()
    if block not in ports:
        raise LinkError(place.cause(f"{block} is not in blocks. {suggest(block, ports)}"))
    inputs = ports[block].inputs if receives else []
    outputs = ports[block].outputs if sends else []
    if port is not None and port not in inputs + outputs:
        role = "port" if receives and sends else "input" if receives else "output"
        raise LinkError(place.cause(f"{block} has no {role} {port}. {suggest(port, inputs + outputs)}"))
    if port in inputs:
        return _End(text, block, inputs.index(port), 0, place)
    return _End(text, block, 0, outputs.index(port) if port else 0, place)


def _connect(
    producers: list[_End | None],
    consumer: _End,
    ports: Mapping[str, PortList],
    feeds: dict[tuple[str, int], _End],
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


def _check_kinds(producer: _End, consumer: str, index: int, ports: Mapping[str, Ports]) -> None:
    given, taken = ports[producer.block].outputs[producer.output], ports[consumer].inputs[index]
    if not given.kinds.keys() <= taken.kinds.keys():
        target = consumer if len(ports[consumer].inputs) == 1 else f"{consumer}.{taken.name}"
        raise LinkError(
            producer.place.cause(
                f"{producer.text} gives {given.kind}, but {target} takes {taken.kind}."
                + _remedy(producer.block, ports[producer.block], given, taken)
            )
        )


def _remedy(producer: str, producer_ports: Ports, given: Port, taken: Port) -> str:
    for port in producer_ports.outputs:
        if port.kinds.keys() <= taken.kinds.keys():
            return f" Did you mean {producer}.{port.name}?"
    converters = []
    for name, block_class in block_types().items():
        with Problems().noting():  # A user's faulty block must not hide this message.
            if ports_of(block_class).takes(given.kind) and any(map(ports_of(block_class).gives, taken.kinds)):
                converters.append(name)
    if not converters:
        return ""
    return f"\nBlocks that turn {given.kind} into {taken.kind}: {', '.join(converters)}."
