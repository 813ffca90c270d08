"""A block's place in the graph, as far as blocks may look at it."""

from dataclasses import dataclass, field
from typing import Any, Generic, NamedTuple, Self, TypeVar

from linksim.simulator.protocol.block import Block
from linksim.simulator.protocol.signature import Port, ports_of

NodeKey = tuple[str, int]
Values = dict[NodeKey, tuple[Any, ...]]  # The outputs of each node that has run, for one batch.

AnySite = TypeVar("AnySite", bound="Site", covariant=True)


class Tap(NamedTuple, Generic[AnySite]):
    """Where an input comes from. `item` picks one user's value from a list output."""

    node: AnySite
    output: int
    item: int | None = None

    @property
    def port(self) -> Port:
        return self.node.outputs[self.output]

    def read(self, values: Values) -> Any:
        value = values[self.node.key][self.output]
        return value if self.item is None else value[self.item]


@dataclass(eq=False, repr=False, kw_only=True)
class Site:
    """One copy of a block, with its wires."""

    name: str
    copy: int
    block: Block
    outputs: tuple[Port, ...]
    inputs: list[Tap[Self] | list[Tap[Self]] | None] = field(default_factory=list)
    of: Self | None = None
    consumers: list[Self] = field(default_factory=list)
    looks_at: list[Self] = field(default_factory=list)  # Set in `attach`: if one changes, this is made anew.

    def __post_init__(self) -> None:
        self.key = (self.name, self.copy)
        self.ports = ports_of(type(self.block))

    @property
    def taps(self) -> list[Tap[Self]]:
        return [tap for given in self.inputs if given for tap in (given if isinstance(given, list) else [given])]

    @property
    def producers(self) -> list[Self]:
        return [tap.node for tap in self.taps]

    @property
    def hands_on(self) -> bool:
        """Whether it gives whatever kind it gets, as the blocks that only declare something do."""
        return self.ports.outputs[0].generic

    def gives(self, kind: str) -> bool:
        return any(kind in port.kinds for port in self.outputs)

    def read_inputs(self, values: Values) -> list[Any]:
        return [
            [tap.read(values) for tap in given] if isinstance(given, list) else given and given.read(values)
            for given in self.inputs
        ]
