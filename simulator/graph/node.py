"""One copy of a block, in its place in the graph."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from linksim.simulator.common.errors import Place
from linksim.simulator.graph.layout import Declaration
from linksim.simulator.protocol.block import Block

NodeKey = tuple[str, int]
Values = dict[NodeKey, tuple[Any, ...]]  # The outputs of each node that has run, for one batch.


class Tap(NamedTuple):
    """Where an input comes from. `item` picks one user's value from a list output."""

    node: "Node"
    output: int
    item: int | None = None

    def read(self, values: Values) -> Any:
        value = values[self.node.key][self.output]
        return value if self.item is None else value[self.item]


@dataclass(eq=False, repr=False)
class Node:
    declaration: Declaration
    copy: int
    block: Block
    inputs: list[Tap | list[Tap]] = field(default_factory=list)
    of: "Node | None" = None
    consumers: list["Node"] = field(default_factory=list)
    looks_at: list["Node"] = field(default_factory=list)  # Set in `attach`: if one changes, this is made anew.
    random: bool = False  # Whether it draws random numbers at evaluation.

    def __post_init__(self) -> None:
        self.name = self.declaration.name
        self.key = (self.name, self.copy)
        self.label = f"{self.name}.{self.copy + 1}"  # In stored files.

    @property
    def user(self) -> int | None:
        return self.copy + 1 if self.declaration.copies > 1 else None

    @property
    def where(self) -> Place:
        return self.declaration.place.about(self.name, self.name)

    @property
    def taps(self) -> list[Tap]:
        return [tap for each in self.inputs for tap in (each if isinstance(each, list) else [each])]

    @property
    def producers(self) -> list["Node"]:
        return [tap.node for tap in self.taps]

    @property
    def needs(self) -> list["Node"]:
        """The nodes that must run first."""
        tied = [self.of] if self.of and self.of.name in self.declaration.after else []
        return self.producers + tied

    def gives(self, kind: str) -> bool:
        return self.declaration.ports.gives(kind)

    def read_inputs(self, values: Values) -> list[Any]:
        return [
            [tap.read(values) for tap in each] if isinstance(each, list) else each.read(values) for each in self.inputs
        ]

    def outputs_of(self, kind: str, values: Values) -> list[tuple[str, Any]]:
        """The outputs of one kind, each named by the block, and by its port if it has several."""
        ports = self.declaration.ports.outputs
        return [
            (self.name if index == 0 else f"{self.name}.{port.name}", values[self.key][index])
            for index, port in enumerate(ports)
            if kind in port.kinds
        ]


def upstream(nodes: list[Node], ends: Iterable[Node]) -> list[Node]:
    """`ends` and all that they need, in running order."""
    found = set(ends)
    for node in reversed(nodes):
        if node in found:
            found.update(node.needs)
    return [node for node in nodes if node in found]


def downstream(nodes: list[Node], starts: Iterable[Node]) -> list[Node]:
    """`starts` and all that needs them, in running order."""
    found = set(starts)
    for node in nodes:
        if not found.isdisjoint(node.needs):
            found.add(node)
    return [node for node in nodes if node in found]


def count_weights(nodes: list[Node]) -> int:
    return sum(parameter.numel() for node in nodes for parameter in node.block.parameters())
