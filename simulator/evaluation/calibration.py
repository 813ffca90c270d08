"""Lets blocks measure their inputs on the validation split, as for transmit power."""

import torch

from linksim.simulator.graph.link import Link
from linksim.simulator.graph.node import Node, Values, upstream
from linksim.simulator.graph.probe import default_batch
from linksim.simulator.protocol.ports import Batch

_BATCHES_OF_AN_ENDLESS_SOURCE = 8


@torch.no_grad()
def calibrate(link: Link, candidates: list[Node]) -> None:
    wanting = [node for node in candidates if node in link.evaluated and node.block.needs_calibration()]
    size = default_batch(link)
    total = link.examples("validation") or size * _BATCHES_OF_AN_ENDLESS_SOURCE
    batches = [Batch(min(size, total - start), "validation", start) for start in range(0, total, size)]
    values: list[Values] = [{} for _ in batches]
    waiting = upstream(link.nodes, wanting)
    # Block by block, since a later one must see the calibrated output of an earlier one.
    for node in [node for node in waiting if node in wanting]:
        before, waiting = waiting[: waiting.index(node)], waiting[waiting.index(node) :]
        needed = {producer.key for each in waiting for producer in each.producers}
        for number, batch in enumerate(batches):
            link.execute(before, batch, values[number], "calibrate", batch.start)
            values[number] = {key: each for key, each in values[number].items() if key in needed}
        node.block.calibrate([node.read_inputs(each) for each in values])
    if batches and waiting:  # Leaves the calibrated scale where a counterpart reads it.
        link.execute(waiting, batches[-1], values[-1], "calibrate", batches[-1].start)
