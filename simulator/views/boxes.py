"""A link as both drawings see it: its blocks, and the shape on each wire."""

from typing import NamedTuple

from linksim.simulator.graph.link import Link
from linksim.simulator.protocol.medium import Medium
from linksim.simulator.protocol.ports import describe


class Net(NamedTuple):
    """An output, and all that it feeds."""

    label: str
    consumers: list[str]


class Box(NamedTuple):
    title: str
    kind: str
    role: str
    nets: list[Net]


def boxes_of(link: Link) -> dict[str, Box]:
    boxes = {}
    inputs = {name: [wire[:2] for wire in declaration.wires if wire] for name, declaration in link.layout.items()}
    for name, declaration in link.layout.items():
        nets, node = [], link.by_key[name, 0]
        for index, port in enumerate(declaration.outputs):
            wired = [other for other, wires in inputs.items() if (name, index) in wires]
            shapes = dict.fromkeys(describe(link.sample[name, copy][index]) for copy in range(declaration.copies))
            nets += [Net(f"{port.kind} {' | '.join(shapes)}", wired)] if wired else []
        role = "medium" if isinstance(node.block, Medium) else "learns" if node.learns else "plain" if nets else "end"
        title = name + (f" x{declaration.copies}" if declaration.copies > 1 else "")
        boxes[name] = Box(title, declaration.block_class.type_name, role, nets)
    return boxes
