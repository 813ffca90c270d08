"""Parses `connect` into typed wires."""

import itertools
import re
from collections.abc import Mapping
from dataclasses import dataclass

from linksim.simulator.document import Document
from linksim.simulator.errors import LinkError, Problems, suggest
from linksim.simulator.registry import block_types
from linksim.simulator.signature import Port, Ports, ports_of


@dataclass(frozen=True)
class Wire:
    producer: str
    output: int
    place: str


@dataclass(frozen=True)
class _End:
    """One name in a line of `connect`, with the ports that it stands for."""

    text: str
    block: str
    input: int
    output: int
    place: str


def parse_wires(document: Document, ports: Mapping[str, Ports]) -> dict[str, list[Wire]]:
    """For each block, the wire into each of its inputs."""
    removed = {name for name, spec in document.section("blocks").items() if spec is None}
    problems = Problems()
    feeds: dict[tuple[str, int], _End] = {}
    for section in ("connect", "rewire"):
        lines = document.get(section) or []
        if not isinstance(lines, list):
            raise LinkError(f"{document.place(section)}: {section} takes a list of lines such as `- a -> b -> c`.")
        for number, line in enumerate(lines):
            with problems.noting():
                stages = _stages(line, ports, removed, document.place(section, number))
                for producers, consumers in itertools.pairwise(stages):
                    for consumer in filter(None, consumers):
                        _connect(producers, consumer, ports, feeds, replace=section == "rewire")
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
                    f"{document.place('blocks', name)}: nothing is wired to {name}.{port.name}, "
                    f"which takes {port.kind}. Add a line to connect."
                )
    problems.raise_if_any()
    return wires


def _stages(line: object, ports: Mapping[str, Ports], removed: set[str], place: str) -> list[list[_End | None]]:
    """A block that was set to null leaves a gap: its wires go with it."""
    if not isinstance(line, str) or "->" not in line:
        raise LinkError(f"{place}: {line!r} is not a connection. Write a -> b, or a, b -> c.")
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


def _end(text: str, ports: Mapping[str, Ports], place: str, receives: bool, sends: bool) -> _End:
    if not (match := re.fullmatch(r"(\w+)(?:\.(\w+))?", text)):
        found = repr(text) if text else "nothing"
        raise LinkError(f"{place}: expected block or block.port beside each arrow and comma, found {found}.")
    block, port = match.groups()
    if block not in ports:
        raise LinkError(f"{place}: {block} is not in blocks. {suggest(block, ports)}")
    inputs = [each.name for each in ports[block].inputs] if receives else []
    outputs = [each.name for each in ports[block].outputs] if sends else []
    if port is not None and port not in inputs + outputs:
        role = "port" if receives and sends else "input" if receives else "output"
        raise LinkError(f"{place}: {block} has no {role} {port}. {suggest(port, inputs + outputs)}")
    if port in inputs:
        return _End(text, block, inputs.index(port), 0, place)
    return _End(text, block, 0, outputs.index(port) if port else 0, place)


def _connect(
    producers: list[_End | None],
    consumer: _End,
    ports: Mapping[str, Ports],
    feeds: dict[tuple[str, int], _End],
    replace: bool,
) -> None:
    name, inputs = consumer.block, ports[consumer.block].inputs
    if consumer.input + len(producers) > len(inputs):
        names = ", ".join(port.name for port in inputs) or "none"
        raise LinkError(f"{consumer.place}: too many wires lead into {consumer.text}. Its inputs are: {names}.")
    for index, producer in enumerate(producers, consumer.input):
        if producer and (earlier := feeds.get((name, index))) and not replace:
            raise LinkError(
                f"{consumer.place}: {name}.{inputs[index].name} already has a wire from {earlier.text} "
                f"({earlier.place}). An input takes one wire; fill several inputs with a, b -> {name}."
            )
        if producer:
            feeds[name, index] = producer


def _check_kinds(producer: _End, consumer: str, index: int, ports: Mapping[str, Ports]) -> None:
    given, taken = ports[producer.block].outputs[producer.output], ports[consumer].inputs[index]
    if not given.kinds.keys() <= taken.kinds.keys():
        target = consumer if len(ports[consumer].inputs) == 1 else f"{consumer}.{taken.name}"
        raise LinkError(
            f"{producer.place}: {producer.text} gives {given.kind}, but {target} takes {taken.kind}."
            + _remedy(producer.block, ports[producer.block], given, taken)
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
