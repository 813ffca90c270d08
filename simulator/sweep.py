"""The one Monte Carlo sweep."""

import itertools
import math
from collections.abc import Iterator

import torch

from linksim.simulator.calibration import calibrate
from linksim.simulator.errors import LinkError, suggest
from linksim.simulator.link import Link
from linksim.simulator.node import Node, Values, downstream
from linksim.simulator.ports import Batch
from linksim.simulator.probe import default_batch
from linksim.simulator.progress import Progress
from linksim.simulator.rows import Row
from linksim.simulator.tallies import Counter, Rate
from linksim.simulator.variants import Variant

DEFAULT_FRAMES = 10_000


def check_stop_rule(link: Link) -> None:
    stop = link.flowgraph.evaluate.stop
    tallies = [each for node in link.metrics for each in node.outputs_of("Tally", link.sample)]
    rates = list(dict.fromkeys(name for name, tally in tallies if isinstance(tally, Rate)))
    if stop.metric is not None and stop.metric not in rates:
        where = link.flowgraph.describe("evaluate", "stop", "metric")
        raise LinkError(f"{where}: {stop.metric} is not a metric that counts errors. {suggest(stop.metric, rates)}")
    link.examples(link.flowgraph.evaluate.split)


@torch.no_grad()
def sweep(link: Link, variants: list[Variant], progress: Progress) -> list[Row]:
    # Freeing one large block raises glibc's threshold for handing memory back to the system. Without that,
    # every batch faults its pages in anew, which takes a quarter of a simple link's time.
    torch.empty(31 * 2**20, dtype=torch.uint8, device="cpu")
    calibrate(link, link.nodes)
    points = [_Point(each) for each in variants]
    with progress.bar("Sweeping") as update:
        # Points with one batch size go side by side, and share all that their variables do not touch.
        for size in dict.fromkeys(point.batch_size for point in points):
            for _ in _simulate([point for point in points if point.batch_size == size]):
                finished = sum(point.done >= 1 for point in points)
                update(sum(point.done for point in points) / len(points), f"{finished} of {len(points)} points")
    return [row for point in points for row in point.rows()]


class _Point:
    def __init__(self, variant: Variant) -> None:
        self.variables, self.link = variant.point, variant.link
        calibrate(self.link, variant.changed)
        settings = self.link.flowgraph.evaluate
        self.own = [node for node in variant.changed if node in self.link.evaluated]
        self.stop, self.split = settings.stop, settings.split
        self.examples = self.link.examples(self.split)
        self.batch_size = settings.batch or default_batch(self.link), self.examples
        self.limit = self.stop.trials or self.examples or DEFAULT_FRAMES
        if self.examples:
            self.limit = math.ceil(self.limit / self.examples) * self.examples
        self.counters: dict[tuple[str, int | None], Counter] = {}
        self.trials, self.done = 0, 0.0

    def count(self, batch: Batch, values: Values) -> None:
        for node in self.link.metrics:
            for name, tally in node.outputs_of("Tally", values):
                if (name, node.user) not in self.counters:
                    self.counters[name, node.user] = tally.counter(self.examples)
                self.counters[name, node.user].add(tally, batch.start)
        self.trials += batch.size
        self.done = max(self.done, self.trials / self.limit)
        if self.stop.errors and not (self.examples and self.trials % self.examples):
            counters = [each for (name, _), each in self.counters.items() if self.stop.metric in (None, name)]
            fewest = min((errors for each in counters if (errors := each.errors()) is not None), default=0)
            self.done = max(self.done, min(fewest / self.stop.errors, 1))

    def rows(self) -> Iterator[Row]:
        order = {name: index for index, name in enumerate(self.link.flowgraph.blocks)}
        for name, user in sorted(self.counters, key=lambda key: order.get(key[0].split(".")[0], len(order))):
            estimates = self.counters[name, user].estimates()
            for cell, estimate in estimates.items():
                users = [index + 1 for index in cell] if len(estimates) > 1 else []
                first, target, *_ = [*([user] if user else []), *users, None, None]
                yield Row(self.variables, name, first, target, *estimate, self.trials)


def _simulate(points: list[_Point]) -> Iterator[None]:
    """Run batches until every point has stopped, and yield after each."""
    first = points[0]
    link, (size, examples) = first.link, first.batch_size
    shared = [node for node in link.evaluated if node not in first.own]
    # What draws no random numbers is the same in every pass over a data set.
    random = downstream(shared, [node for node in shared if node.random]) if examples else shared
    fixed = [node for node in shared if node not in random]
    kept = _read_later(fixed, [link, *(point.link for point in points)])
    cache: dict[int, Values] = {}
    span = examples or first.limit
    for sweep_pass in itertools.count():
        for start in range(0, span, size):
            batch = Batch(min(size, span - start), first.split, start)
            key = (first.split, sweep_pass, start)
            if start in cache:
                values = dict(cache[start])
            else:
                values = link.execute(fixed, batch, {}, *key)
                if first.limit > span:
                    cache[start] = {node.key: values[node.key] for node in kept}
            link.execute(random, batch, values, *key)
            for point in points:
                point.count(batch, point.link.execute(point.own, batch, dict(values), *key))
            yield
            if not (points := [point for point in points if point.done < 1]):
                return


def _read_later(fixed: list[Node], links: list[Link]) -> list[Node]:
    keys = {node.key for node in fixed}
    later = [node for link in links for node in link.evaluated if node.key not in keys]
    read = {producer.key for node in later for producer in node.producers}
    return [node for node in fixed if node.key in read or node.gives("Tally")]
