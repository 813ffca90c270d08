"""One copy of a block, as the engine sees it."""

import traceback
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from torch import Tensor

from linksim.simulator.common.errors import LinkError, Place
from linksim.simulator.graph.layout import Declaration
from linksim.simulator.protocol import registry
from linksim.simulator.protocol.abilities import Calibrates, Fits, ScalesPower
from linksim.simulator.protocol.site import Site, Tap, Values


@dataclass(eq=False, repr=False, kw_only=True)
class Node(Site):
    declaration: Declaration
    ledger: "Node | None" = None  # For a block that takes the ledger.
    weights_from: "Node | None" = None  # The node whose weights it shares.
    random: bool = False  # Whether it drew random numbers in the probe.
    learns: bool = False  # Whether training changes its state.

    def __post_init__(self) -> None:
        super().__post_init__()
        self.label = f"{self.name}.{self.copy + 1}"  # In stored files.
        self.is_built_in = registry.is_built_in(type(self.block))
        self.fits = issubclass(type(self.block), Fits)

    @property
    def user(self) -> int | None:
        return self.copy + 1 if self.declaration.copies > 1 else None

    @property
    def where(self) -> Place:
        return self.declaration.place.about(self.name, self.name)

    @property
    def needs(self) -> list["Node"]:
        """The nodes that must run first."""
        tied = [self.of] if self.of and self.of.name in self.declaration.after else []
        return self.producers + tied + ([self.ledger] if self.ledger else [])

    @property
    def calibrates(self) -> bool:
        return issubclass(type(self.block), Calibrates) and self.block.needs_calibration()  # type: ignore[operator]

    @property
    def scales_power(self) -> bool:
        return issubclass(type(self.block), ScalesPower) and self.block.needs_power_scale()  # type: ignore[operator]

    @property
    def data_taps(self) -> list[Tap["Node"]]:
        """The wires whose data can reach its outputs."""
        pairs = zip(self.ports.inputs, self.inputs, strict=True)
        heeded = [given for port, given in pairs if given and port.name not in self.block.ignores]
        return [tap for given in heeded for tap in (given if isinstance(given, list) else [given])]

    def outputs_of(self, kind: str, values: Values) -> list[tuple[str, Any]]:
        """The outputs of one kind, each named by the block, and by its port if it has several."""
        return [
            (self.name if index == 0 else f"{self.name}.{port.name}", values[self.key][index])
            for index, port in enumerate(self.outputs)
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


def trainable(node: Node) -> list[Tensor]:
    return [parameter for parameter in node.block.parameters() if parameter.requires_grad]


def count_weights(nodes: list[Node]) -> int:
    """Shared ones count once."""
    return sum(parameter.numel() for parameter in {weight for node in nodes for weight in node.block.parameters()})


@contextmanager
def blamed_on(declaration: Declaration) -> Iterator[None]:
    """Give whatever a block raises the block's place in the flowgraph."""
    try:
        yield
    except Exception as error:
        where = declaration.place.about(declaration.name, declaration.name)
        if isinstance(error, LinkError):
            raise LinkError(*(where.cause(str(mistake)) for mistake in error.mistakes)) from None
        message = f"failed with {type(error).__name__}: {error}"
        if not registry.is_built_in(declaration.block_class):
            frames = traceback.walk_tb(error.__traceback__)
            module = declaration.block_class.__module__
            lines = [f"{f.f_code.co_filename}:{line}" for f, line in frames if f.f_globals["__name__"] == module]
            message += f" (at {lines[-1]})" if lines else ""
        raise LinkError(where.that(message)) from error
