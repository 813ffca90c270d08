"""Lets blocks measure their inputs: a power scale on the examples that are sent, and all else on validation."""

from collections.abc import Iterator
from typing import Any

import torch

from linksim.simulator.evaluation.passes import Passes, drawn_anew
from linksim.simulator.evaluation.points import Point
from linksim.simulator.graph.node import Node, blamed_on
from linksim.simulator.protocol.block import Block
from linksim.simulator.protocol.lengths import even_groups, is_uneven
from linksim.simulator.protocol.ports import Batch

_VALIDATION_BATCHES = 8  # Of a source that never repeats.
_POWER_BATCHES, _POWER_FRAMES, _POWER_PASSES = 32, 2**14, 100
_POWER_TOLERANCE = 5e-4


def power_trials(point: Point) -> dict[str, int]:
    """For each node that scales the power, on how many of the point's first trials it measures."""
    random = set(drawn_anew(point.link))
    most = (
        _POWER_PASSES * point.examples if point.examples else max(_POWER_FRAMES, _POWER_BATCHES * point.batch_size[0])
    )
    return {
        node.label: point.examples if point.examples and random.isdisjoint(node.producers) else min(point.limit, most)
        for node in point.link.evaluated
        if node.scales_power
    }


@torch.no_grad()
def calibrate(point: Point, passes: Passes, measured: dict[Block, object]) -> None:
    """Block by block, since a later one must see the final output of an earlier one.

    `measured` has what each block was last made ready for.
    """
    trials = power_trials(point)
    for node in point.link.evaluated:
        purpose = point.split, point.batch_size, trials.get(node.label)
        if not (node.calibrates or node.scales_power) or measured.get(node.block) == purpose:
            continue
        if node.block in measured and node not in point.variant.changed:
            passes.forget()
        block: Any = node.block
        if node.calibrates:
            batches = list(_inputs(node, point, passes, _validation_batches(point), again=False))
            with blamed_on(node.declaration):
                block.calibrate(batches)
        if node.scales_power:
            sent = _inputs(node, point, passes, _sent_batches(point, trials[node.label]), again=True)
            # A data set is measured whole.
            block.scale_power(sent, 0.0 if point.examples else _POWER_TOLERANCE)
        measured[node.block] = purpose


Keyed = Iterator[tuple[Batch, tuple[object, ...]]]


def _validation_batches(point: Point) -> Keyed:
    size = point.batch_size[0]
    total = point.link.examples("validation") or size * _VALIDATION_BATCHES
    for start in range(0, total, size):
        yield Batch(min(size, total - start), "validation", start), ("calibrate", start)


def _sent_batches(point: Point, count: int) -> Keyed:
    trials = 0
    while trials < count:
        batch, key = point.batch_at(trials)
        yield batch, key
        trials += batch.size


def _inputs(node: Node, point: Point, passes: Passes, batches: Keyed, again: bool) -> Iterator[list[Any]]:
    for batch, key in batches:
        inputs = node.read_inputs(passes.run(point.link, node.producers, batch, key, again))
        if node.block.reads_lengths or not is_uneven(inputs):
            yield inputs
        else:
            yield from (group for _, group in even_groups(inputs))
