"""The one Monte Carlo sweep."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any

import torch

from linksim.simulator.evaluation.calibration import calibrate
from linksim.simulator.evaluation.passes import Passes
from linksim.simulator.evaluation.points import Point
from linksim.simulator.graph.link import Link
from linksim.simulator.graph.node import Node
from linksim.simulator.graph.variants import Variant
from linksim.simulator.numerics.memory import keep_freed_memory
from linksim.simulator.protocol.block import Block
from linksim.simulator.protocol.ports import Split
from linksim.simulator.protocol.site import NodeKey, Values

_MOST_SHOWN = 64  # Points whose first batch is kept for the blocks' figures.


class Sweep:
    """Simulates points of one trained link. They share all that their variables do not touch."""

    def __init__(self, link: Link, variants: list[Variant]) -> None:
        self.link = link
        self.passes = Passes(link, variants)
        self._measured: dict[Block, object] = {}
        self._first_inputs: dict[tuple[int, Split], dict[NodeKey, list[Any]]] = {}

    def calibrate(self, point: Point) -> None:
        """Make the point's blocks ready for the examples that it sends."""
        with point.variant.applied():
            calibrate(point, self.passes, self._measured)

    @torch.no_grad()
    def advance(
        self, points: list[Point], seconds: float, report: Callable[[], None], stop: Callable[[], bool] = bool
    ) -> None:
        """Run batches until every point has stopped, or for about this long."""
        keep_freed_memory()
        groups = defaultdict(list)
        for point in points:
            if point.done < 1:
                groups[
                    point.batch_size, point.split, point.limit, *(node.key for node in point.variant.changed)
                ].append(point)
        with self.link.watch.watching():
            deadline = None
            for group in groups.values():
                for point in group:
                    self.calibrate(point)
                deadline = deadline or time.monotonic() + seconds
                for _ in self._simulate(group):
                    report()
                    if time.monotonic() > deadline or stop():
                        return

    def _simulate(self, points: list[Point]) -> Iterator[None]:
        """Points that cut their batches alike go side by side. Yields after each batch."""
        first = points[0]
        changed = {node.key for node in first.variant.changed}
        own = {point: [node for node in point.link.evaluated if node.key in changed] for point in points}
        read = {needed.key for nodes in own.values() for node in nodes for needed in node.needs}
        shared = [
            node
            for node in first.link.evaluated
            if node.key not in changed and (node.key in read or node.gives("Tally") or _shows(node))
        ]
        shared += [
            node
            for node in first.link.evaluated
            if node.key not in changed and node not in shared and any(map(_shows, node.consumers))
        ]
        while points := [point for point in points if point.done < 1]:
            behind = min(points, key=lambda point: point.trials)
            due = [point for point in points if point.trials == behind.trials]
            batch, key = behind.batch_at(behind.trials)
            values = self.passes.run(first.link, shared, batch, key, again=first.limit > (first.examples or 0))
            for point in due:
                with point.variant.applied() as link:
                    outputs = link.execute(own[point], batch, dict(values), *key)
                if not point.trials:
                    self._keep_for_figures(point, outputs)
                point.count(batch, outputs)
            yield

    def _keep_for_figures(self, point: Point, values: Values) -> None:
        if len(self._first_inputs) < _MOST_SHOWN:
            shown = {node.key: node.read_inputs(values) for node in point.link.evaluated if _shows(node)}
            self._first_inputs[id(point.variant), point.split] = shown

    def inputs_of(self, node: Node, point: Point) -> Iterator[list[Any]]:
        """What the node gets in the point's first pass, batch by batch. The sweep has mostly kept the first."""
        trials = 0
        while trials < (point.examples or point.trials):
            batch, key = point.batch_at(trials)
            inputs = None if trials else self._first_inputs.get((id(point.variant), point.split), {}).get(node.key)
            if inputs is None:
                self.calibrate(point)
                with torch.no_grad(), point.variant.applied() as link:
                    inputs = node.read_inputs(self.passes.run(link, node.producers, batch, key))
            yield inputs
            trials += batch.size


def _shows(node: Node) -> bool:
    return type(node.block).files is not Block.files
