"""A flowgraph made real: its blocks built and wired, ready to run batches."""

import dataclasses
import traceback
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor

from linksim.simulator.common.errors import LinkError, Problems
from linksim.simulator.graph.layout import Declaration, arguments, lay_out
from linksim.simulator.graph.ledger import transmission_meters
from linksim.simulator.graph.nan_watch import NanWatch
from linksim.simulator.graph.node import Node, NodeKey, Tap, Values, upstream
from linksim.simulator.language.flowgraph import Flowgraph
from linksim.simulator.numerics.randomness import derive_seed, reseed
from linksim.simulator.protocol import registry
from linksim.simulator.protocol.block import Block, Source
from linksim.simulator.protocol.ports import Batch, Split, detached
from linksim.simulator.protocol.tallies import Rate, Tally


class Link:
    """`link["name"]` is a block, and `link["name", 2]` is its copy for user 2."""

    def __init__(
        self,
        flowgraph: Flowgraph,
        seed: int,
        device: torch.device,
        layout: Mapping[str, Declaration] | None = None,
        kept: Mapping[NodeKey, Block] | None = None,
    ) -> None:
        """`layout` and `kept` make a variant of another link, which shares the kept blocks with it."""
        self.flowgraph, self.seed, self.device = flowgraph, seed, device
        self.layout = layout or lay_out(flowgraph, flowgraph.vars)
        self.sample: Values = {}  # A tiny batch's values, which the probe fills in.
        self.watch = NanWatch()
        self._by_key: dict[NodeKey, Node] = {}
        self._kept = kept or {}
        problems = Problems()
        for name, declaration in self.layout.items():
            with problems.noting():
                for copy in range(declaration.copies):
                    self._node(name, copy)
        problems.raise_if_any()
        self.nodes = [self._by_key[name, n] for name, each in self.layout.items() for n in range(each.copies)]
        for node in self.nodes:
            self._wire(node)
        for node in self.nodes:
            if node.key not in self._kept:
                with blamed_on(node.declaration):
                    node.block.attach(node)
        self.nodes += transmission_meters(self.nodes)
        self.losses = [node for node in self.nodes if node.gives("Loss")]
        self.metrics = [node for node in self.nodes if node.gives("Tally")]
        self.trained = upstream(self.nodes, self.losses)
        self.evaluated = upstream(self.nodes, self.metrics)

    def __getitem__(self, key: str | tuple[str, int]) -> Any:
        name, user = (key, 1) if isinstance(key, str) else key
        return self._by_key[name, user - 1].block

    def _repr_svg_(self) -> str:
        from linksim.simulator.views.drawing import as_svg

        return as_svg([("", self)])

    def construct(self, declaration: Declaration, copy: int, of: Node | None) -> Block:
        given = arguments(self.flowgraph, declaration, copy) | ({"of": of.block} if of else {})
        reseed(self.device, self.seed, declaration.name, copy, "construct")
        with blamed_on(declaration):
            return declaration.block_class(**given).to(self.device)

    def _node(self, name: str, copy: int) -> Node:
        if (name, copy) not in self._by_key:
            declaration, of = self.layout[name], None
            if declaration.of is not None:
                of = self._node(declaration.of, copy % self.layout[declaration.of].copies)
            block = self._kept[name, copy] if (name, copy) in self._kept else self.construct(declaration, copy, of)
            self._by_key[name, copy] = Node(declaration, copy, block, of=of)
        return self._by_key[name, copy]

    def _wire(self, node: Node) -> None:
        def tap(producer: Declaration, output: int, user: int) -> Tap:
            user %= producer.users_at(output)  # One producer feeds all copies.
            if producer.ports.outputs[output].per_user:
                return Tap(self._by_key[producer.name, 0], output, user)
            return Tap(self._by_key[producer.name, user], output)

        for port, wire in zip(node.declaration.ports.inputs, node.declaration.wires, strict=True):
            producer = self.layout[wire.producer]
            if port.per_user:
                node.inputs.append([tap(producer, wire.output, n) for n in range(node.declaration.gathers)])
            else:
                node.inputs.append(tap(producer, wire.output, node.copy))
        for producer_node in node.producers:
            producer_node.consumers.append(node)

    def examples(self, split: Split) -> int | None:
        """The size of the data sets' split, or None if the sources never repeat."""
        sources = [(node, node.block) for node in self.nodes if isinstance(node.block, Source)]
        sizes = {size: node for node, source in sources if (size := source.examples(split)) is not None}
        if len(sizes) > 1:
            counts = " and ".join(f"{size:,} in {node.name}" for size, node in sizes.items())
            raise LinkError(
                next(iter(sizes.values())).where.cause(
                    f"the data sets of one link must be of one size, but their {split} splits hold {counts}."
                )
            )
        return next(iter(sizes), None)

    def set_training(self, training: bool) -> None:
        for node in self.nodes:
            node.block.train(training)

    def state(self) -> dict[str, Tensor]:
        """All learned state, named block.user.tensor."""
        return {f"{node.label}.{name}": each for node in self.trained for name, each in node.block.state_dict().items()}

    def load_state(self, state: Mapping[str, Tensor], nodes: list[Node] | None = None) -> None:
        for node in nodes or self.trained:
            prefix = f"{node.label}."
            own = {name.removeprefix(prefix): value for name, value in state.items() if name.startswith(prefix)}
            with blamed_on(node.declaration):
                node.block.load_state_dict(own)

    def tallies(self, values: Values) -> list[tuple[tuple[str, int | None], Tally]]:
        """What the metrics gave, each with its name and user."""
        return [((name, node.user), tally) for node in self.metrics for name, tally in node.outputs_of("Tally", values)]

    def error_rates(self) -> set[str]:
        """The names of the metrics that are rates of errors."""
        return {name for (name, _), each in self.tallies(self.sample) if isinstance(each, Rate) and not each.successes}

    def execute(self, nodes: list[Node], batch: Batch, values: Values, *key: object, fit: bool = False) -> Values:
        """Run nodes on a batch and add their outputs to `values`. `key` names this draw of random numbers."""
        with self.watch.watching():
            for node in nodes:
                inputs = node.read_inputs(values)
                if node.declaration.ports.takes_batch:
                    seed = derive_seed(self.seed, node.name)
                    inputs.append(dataclasses.replace(batch, seed=seed, copy=node.copy, device=self.device))
                reseed(self.device, self.seed, node.name, node.copy, *key)
                with blamed_on(node.declaration):
                    if fit and type(node.block).fit is not Block.fit:
                        node.block.fit(*detached(inputs))
                    result = node.block(*inputs)
                values[node.key] = result if isinstance(result, tuple) else (result,)
                self.watch.note(node, result, key)
        return values


@contextmanager
def blamed_on(declaration: Declaration) -> Iterator[None]:
    """Give whatever a block raises the block's place in the flowgraph."""
    where = declaration.place.about(declaration.name)
    try:
        yield
    except LinkError as error:
        raise LinkError(where.cause(f"{error}")) from None
    except Exception as error:
        message = f"{where} failed with {type(error).__name__}: {error}"
        if not registry.is_built_in(declaration.block_class):
            frames = traceback.walk_tb(error.__traceback__)
            module = declaration.block_class.__module__
            own = [f"{f.f_code.co_filename}:{line}" for f, line in frames if f.f_globals["__name__"] == module]
            message += f" (at {own[-1]})" if own else ""
        raise LinkError(message) from error
