"""Runs nodes on a batch, each with random numbers of its own."""

import dataclasses
from typing import Any

import torch

from linksim.simulator.graph.nan_watch import NanWatch
from linksim.simulator.graph.node import Node, blamed_on
from linksim.simulator.graph.purity import unchanged
from linksim.simulator.numerics.generators import Generators
from linksim.simulator.numerics.randomness import derive_seed, reseed
from linksim.simulator.protocol.lengths import by_length
from linksim.simulator.protocol.ports import Batch, detached
from linksim.simulator.protocol.site import Values


class Executor:
    def __init__(self, seed: int, device: torch.device) -> None:
        self.seed, self.device, self.watch = seed, device, NanWatch()

    def execute(
        self,
        nodes: list[Node],
        batch: Batch,
        values: Values,
        *key: object,
        fit: bool = False,
        drawing: set[Node] | None = None,
    ) -> Values:
        """Add the nodes' outputs to `values`. `key` names this draw of random numbers.

        The nodes that drew any are added to `drawing`.
        """
        with self.watch.watching():
            for node in nodes:
                inputs = self._inputs(node, batch, values)
                generators = None
                if node.is_built_in and drawing is None:
                    reseed(self.device, self.seed, node.name, node.copy, *key)
                else:
                    generators = Generators(self.device, None if node.is_built_in else node.block)
                    generators.reseed(self.seed, node.name, node.copy, *key)
                before = generators.states() if generators and drawing is not None else None
                with blamed_on(node.declaration):
                    result = _call(node, inputs, fit)
                if generators and drawing is not None and generators.states() != before:
                    drawing.add(node)
                values[node.key] = result if isinstance(result, tuple) else (result,)
                self.watch.note(node, result, key)
        return values

    def _inputs(self, node: Node, batch: Batch, values: Values) -> list[Any]:
        inputs = node.read_inputs(values)
        if node.ledger:
            inputs.append(values[node.ledger.key][0])
        if node.ports.takes_batch:
            seed = derive_seed(self.seed, node.name)
            inputs.append(dataclasses.replace(batch, seed=seed, copy=node.copy, device=self.device))
        return inputs


def _call(node: Node, inputs: list[Any], fit: bool) -> Any:
    block: Any = node.block
    if fit and node.fits:
        if block.reads_lengths:
            block.fit(*detached(inputs))
        else:
            by_length(block.fit, detached(inputs))
    if node.is_built_in or block.training or not block.built:  # The laws hold the built-in blocks to it.
        return block(*inputs)
    with unchanged(block, inputs):
        return block(*inputs)
