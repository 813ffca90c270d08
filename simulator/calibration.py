"""Lets blocks measure their inputs on the validation split, as for transmit power."""

import torch

from linksim.simulator.link import Link
from linksim.simulator.node import Node, Values, upstream
from linksim.simulator.ports import Batch
from linksim.simulator.probe import default_batch

_BATCHES_OF_AN_ENDLESS_SOURCE = 8


@torch.no_grad()
def calibrate(link: Link, candidates: list[Node]) -> None:
    wanting = [node for node in candidates if node in link.evaluated and node.block.needs_calibration()]
    size = default_batch(link)
    total = link.examples("validation") or size * _BATCHES_OF_AN_ENDLESS_SOURCE
    batches = [Batch(min(size, total - start), "validation", start) for start in range(0, total, size)]
    values: list[Values] = [{} for _ in batches]
    # Node by node, since a later block must see the calibrated output of an earlier one.
    for node in upstream(link.nodes, wanting):
        if node in wanting:
            node.block.calibrate([node.read_inputs(each) for each in values])
        for batch, each in zip(batches, values, strict=True):
            link.execute([node], batch, each, "calibrate", batch.start)
