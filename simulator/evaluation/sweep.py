"""The one Monte Carlo sweep."""

import time
from collections.abc import Callable, Iterator
from typing import Any

import torch

from linksim.simulator.evaluation.calibration import calibrate
from linksim.simulator.evaluation.points import Point
from linksim.simulator.graph.link import Link
from linksim.simulator.graph.node import Node, Values, downstream, upstream
from linksim.simulator.graph.variants import Variant
from linksim.simulator.numerics.memory import keep_freed_memory
from linksim.simulator.protocol.block import Medium


class Sweep:
    """Simulates points of one trained link. They share all that their variables do not touch."""

    def __init__(self, link: Link, variants: list[Variant]) -> None:
        self.link, self.variants = link, variants
        self._calibrated: set[int] = set()
        self._fixed_values: dict[tuple[object, ...], Values] = {}

    def calibrate(self, variant: Variant) -> None:
        for owner, link, nodes in ((self, self.link, self.link.nodes), (variant, variant.link, variant.changed)):
            if id(owner) not in self._calibrated:
                calibrate(link, nodes)
                self._calibrated.add(id(owner))

    @torch.no_grad()
    def advance(
        self, points: list[Point], seconds: float, report: Callable[[], None], stop: Callable[[], bool] = bool
    ) -> None:
        """Run batches until every point has stopped, or for about this long."""
        keep_freed_memory()
        for point in points:
            self.calibrate(point.variant)
        deadline = time.monotonic() + seconds
        with self.link.watch.watching():
            for size in dict.fromkeys(point.batch_size for point in points if point.done < 1):
                for _ in self._simulate([point for point in points if point.batch_size == size]):
                    report()
                    if time.monotonic() > deadline or stop():
                        return

    def _simulate(self, points: list[Point]) -> Iterator[None]:
        """Points with one batch size go side by side. Yields after each batch."""
        first = points[0]
        link = first.link
        shared = [node for node in link.evaluated if node not in first.own]
        # What draws no random numbers is the same in every pass over a data set.
        changing = [node for node in shared if node.random or _follows_trials(node) or not first.examples]
        random = downstream(shared, changing)
        fixed = [node for node in shared if node not in random]
        kept = _read_later(fixed, [each.link for each in self.variants])
        while points := [point for point in points if point.done < 1]:
            behind = min(points, key=lambda point: point.trials)
            due = [point for point in points if point.trials == behind.trials]
            batch, key = behind.batch_at(behind.trials)
            if (known := self._fixed_values.get(place := (batch.split, batch.start, batch.size))) is None:
                known = link.execute(fixed, batch, {}, *key)
                if fixed and first.limit > (first.examples or 0):
                    self._fixed_values[place] = {node.key: known[node.key] for node in kept}
            values = link.execute(random, batch, dict(known), *key)
            for point in due:
                point.count(batch, point.link.execute(point.own, batch, dict(values), *key))
            yield

    def inputs_of(self, node: Node, point: Point) -> Iterator[list[Any]]:
        """What the node gets in the point's first pass, batch by batch."""
        self.calibrate(point.variant)
        needed, trials = upstream(point.link.nodes, node.producers), 0
        while trials < (point.examples or point.limit):
            batch, key = point.batch_at(trials)
            with torch.no_grad():
                values = point.link.execute(needed, batch, {}, *key)
            yield node.read_inputs(values)
            trials += batch.size


def _follows_trials(node: Node) -> bool:
    return node.declaration.ports.takes_batch and isinstance(node.block, Medium)


def _read_later(fixed: list[Node], links: list[Link]) -> list[Node]:
    keys = {node.key for node in fixed}
    later = [node for link in links for node in link.evaluated if node.key not in keys]
    read = {producer.key for node in later for producer in node.producers}
    return [node for node in fixed if node.key in read or node.gives("Tally")]
