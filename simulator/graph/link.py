"""A flowgraph made real: its blocks built and wired, ready to run batches."""

from collections.abc import Callable, Mapping
from typing import Any, ClassVar

from torch import Tensor

from linksim.simulator.common.errors import LinkError
from linksim.simulator.graph import weights
from linksim.simulator.graph.executor import Executor
from linksim.simulator.graph.layout import Declaration
from linksim.simulator.graph.node import Node, upstream
from linksim.simulator.language.flowgraph import Flowgraph
from linksim.simulator.protocol.block import Source
from linksim.simulator.protocol.ports import Split
from linksim.simulator.protocol.site import Values
from linksim.simulator.protocol.tallies import Rate, Tally


class Link:
    """`link["name"]` is a block, and `link["name", 2]` is its copy for user 2."""

    picture: ClassVar[Callable[["Link"], str] | None] = None  # The views put their drawing here, for notebooks.

    def __init__(
        self, flowgraph: Flowgraph, layout: Mapping[str, Declaration], nodes: list[Node], executor: Executor
    ) -> None:
        self.flowgraph, self.layout, self.nodes, self.executor = flowgraph, layout, nodes, executor
        self.seed, self.device, self.watch = executor.seed, executor.device, executor.watch
        self.execute = executor.execute
        self.sample: Values = {}  # A tiny batch's values, which the probe fills in.
        self.has_trained = False  # Until then its weights are those that it was made with.
        self.by_key = {node.key: node for node in nodes}
        self.losses = [node for node in nodes if node.gives("Loss")]
        self.metrics = [node for node in nodes if node.gives("Tally")]
        self.trained = upstream(nodes, self.losses)
        self.evaluated = upstream(nodes, self.metrics)

    def __getitem__(self, key: str | tuple[str, int]) -> Any:
        name, user = (key, 1) if isinstance(key, str) else key
        return self.by_key[name, user - 1].block

    def _repr_svg_(self) -> str | None:
        return Link.picture(self) if Link.picture else None

    def examples(self, split: Split) -> int | None:
        """The size of the data sets' split, or None if the sources never repeat."""
        sources = [(node, node.block) for node in self.nodes if isinstance(node.block, Source)]
        sizes = {size: node for node, source in sources if (size := source.examples(split)) is not None}
        if len(sizes) > 1:
            counts = " and ".join(f"{size:,} in {node.name}" for size, node in sizes.items())
            cause = f"the data sets of one link must be of one size, but their {split} splits hold {counts}."
            raise LinkError(next(iter(sizes.values())).where.cause(cause))
        return next(iter(sizes), None)

    def set_training(self, training: bool) -> None:
        for node in self.nodes:
            node.block.train(training)

    def state(self) -> dict[str, Tensor]:
        return weights.state_of(self.trained)

    def load_state(self, state: Mapping[str, Tensor], nodes: list[Node] | None = None) -> None:
        self.has_trained = True
        weights.load_state(nodes or self.trained, state)

    def tallies(self, values: Values) -> list[tuple[tuple[str, int | None], Tally]]:
        """What the metrics gave, each with its name and user."""
        return [((name, node.user), tally) for node in self.metrics for name, tally in node.outputs_of("Tally", values)]

    def error_rates(self) -> set[str]:
        """The names of the metrics that are rates of errors."""
        return {
            name for (name, _), tally in self.tallies(self.sample) if isinstance(tally, Rate) and not tally.successes
        }
