"""Constructs a flowgraph's blocks and wires them."""

from collections.abc import Mapping

import numpy as np
import torch
from torch import nn

from linksim.simulator.common.errors import LinkError, Problems
from linksim.simulator.graph.executor import Executor
from linksim.simulator.graph.layout import Declaration, arguments
from linksim.simulator.graph.ledger import ledger_nodes
from linksim.simulator.graph.link import Link
from linksim.simulator.graph.node import Node, blamed_on
from linksim.simulator.graph.side_information import check_side_information
from linksim.simulator.graph.transmissions import plan_transmissions
from linksim.simulator.language.flowgraph import Flowgraph
from linksim.simulator.numerics.generators import Generators
from linksim.simulator.protocol import registry
from linksim.simulator.protocol.abilities import AddsMeters, Attaches
from linksim.simulator.protocol.block import Block
from linksim.simulator.protocol.signature import run_time_parameters
from linksim.simulator.protocol.site import NodeKey, Tap


def build_link(
    flowgraph: Flowgraph, layout: Mapping[str, Declaration], executor: Executor, kept: Mapping[NodeKey, Block]
) -> Link:
    """`kept` makes it a variant of another link, which shares those blocks with it."""
    nodes = _Builder(flowgraph, layout, executor, kept).nodes()
    plan = plan_transmissions(nodes)
    check_side_information(nodes, plan)
    ledger, *meters = ledger_nodes(plan)
    if taken := [node for node in nodes if any(node.name == meter.name for meter in meters)]:
        raise LinkError(taken[0].where.that("is measured in a link with feedback. Rename this block."))
    readers = [node for node in nodes if node.ports.takes_ledger]
    for node in readers:
        node.ledger = ledger
        if node.consumers:
            raise LinkError(
                node.where.that("takes the ledger, which is complete only at the end, so it can feed nothing.")
            )
    return Link(
        flowgraph, layout, [*(node for node in nodes if node not in readers), ledger, *readers, *meters], executor
    )


class _Builder:
    def __init__(
        self, flowgraph: Flowgraph, layout: Mapping[str, Declaration], executor: Executor, kept: Mapping[NodeKey, Block]
    ) -> None:
        self.flowgraph, self.layout, self.executor, self.kept = flowgraph, layout, executor, kept
        self.by_key: dict[NodeKey, Node] = {}

    def nodes(self) -> list[Node]:
        problems = Problems()
        for name, declaration in self.layout.items():
            with problems.noting():
                for copy in range(declaration.copies):
                    self._node(name, copy)
        problems.raise_if_any()
        nodes = [self.by_key[name, copy] for name in self.layout for copy in range(self.layout[name].copies)]
        for node in nodes:
            self._wire(node)
        for node in nodes:
            if node.key not in self.kept and isinstance(node.block, Attaches):
                with blamed_on(node.declaration):
                    node.block.attach(node)
        return nodes + self._added_meters(nodes)

    def _node(self, name: str, copy: int) -> Node:
        if (name, copy) not in self.by_key:
            declaration, of = self.layout[name], None
            if declaration.of is not None:
                of = self._node(declaration.of, copy % self.layout[declaration.of].copies)
            block = self.kept[name, copy] if (name, copy) in self.kept else self._construct(declaration, copy, of)
            self.by_key[name, copy] = Node(
                name=name, copy=copy, block=block, outputs=declaration.outputs, of=of, declaration=declaration
            )
        return self.by_key[name, copy]

    def _construct(self, declaration: Declaration, copy: int, of: Node | None) -> Block:
        given = arguments(self.flowgraph, declaration, copy) | ({"of": of.block} if of else {})
        built_in = registry.is_built_in(declaration.block_class)

        def construct() -> Block:
            generators = Generators(self.executor.device, None if built_in else nn.Module())
            generators.reseed(self.executor.seed, declaration.name, copy, "construct")
            return declaration.block_class(**given)

        with blamed_on(declaration):
            block = construct()
            if lost := [name for name in run_time_parameters(type(block)) if not hasattr(block, name)]:
                raise LinkError(
                    f"{lost[0]} is a run-time parameter, so the constructor must keep it as self.{lost[0]}."
                )
            # Each sweep point and each worker may construct it anew.
            if not built_in and (arrays := _arrays(block)) and arrays != _arrays(construct()):
                raise LinkError(
                    "its constructor gives other values each time. Draw from torch's or NumPy's global generator, "
                    "which a run seeds, or give yours a seed."
                )
            return block.to(self.executor.device)

    def _wire(self, node: Node) -> None:
        def tap(producer: Declaration, output: int, user: int) -> Tap[Node]:
            user %= producer.users_at(output)  # One producer feeds all copies.
            if producer.ports.outputs[output].per_user:
                return Tap(self.by_key[producer.name, 0], output, user)
            return Tap(self.by_key[producer.name, user], output)

        declaration = node.declaration
        for port, wire in zip(node.ports.inputs, declaration.wires, strict=True):
            if wire is None:
                node.inputs.append(None)
            elif port.per_user:
                node.inputs.append(
                    [tap(self.layout[wire.producer], wire.output, n) for n in range(declaration.gathers)]
                )
            else:
                node.inputs.append(tap(self.layout[wire.producer], wire.output, node.copy))
        for producer in node.producers:
            producer.consumers.append(node)
        first = self.layout[declaration.weights_from or node.name]
        leader = self.by_key[first.name, 0 if declaration.shared_weights else node.copy % first.copies]
        node.weights_from = None if leader is node else leader

    def _added_meters(self, nodes: list[Node]) -> list[Node]:
        asked = [
            (node, meter)
            for node in nodes
            if isinstance(node.block, AddsMeters)
            for meter in node.block.added_meters(node)
        ]
        meters = []
        for node, meter in asked:
            contested = meter.name in self.layout or any(m.name == meter.name and n.name != node.name for n, m in asked)
            name, kind = f"{node.name}.{meter.name}" if contested else meter.name, registry.block_type(meter.type)
            declaration = Declaration(
                name, node.declaration.place, kind, {}, None, None, set(), copies=node.declaration.copies
            )
            meters.append(
                Node(
                    name=name,
                    copy=node.copy,
                    block=kind().eval(),
                    outputs=declaration.outputs,
                    inputs=[*meter.taps],
                    declaration=declaration,
                )
            )
        return meters


def _arrays(block: Block) -> list[bytes]:
    values = [*vars(block).values(), *block.buffers(recurse=False)]
    arrays = [value.detach().cpu() if isinstance(value, torch.Tensor) else value for value in values]
    flat = (
        array.resolve_conj().flatten().contiguous().view(torch.uint8).numpy()
        if isinstance(array, torch.Tensor)
        else array
        for array in arrays
    )
    return [array.tobytes() for array in flat if isinstance(array, np.ndarray) and array.dtype != object]
