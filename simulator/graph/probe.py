"""Runs a tiny real batch through a link, which builds its blocks and finds their shapes."""

import dataclasses
from typing import Any

import torch

from linksim.simulator.common.errors import LinkError
from linksim.simulator.graph.ledger import LEDGER, check_growth
from linksim.simulator.graph.link import Link
from linksim.simulator.graph.node import Node, blamed_on, count_weights, trainable, upstream
from linksim.simulator.graph.weights import restored, share
from linksim.simulator.protocol.ports import FEW_EXAMPLES, Batch, Loss, Value, tensors_in

PROBE = Batch(FEW_EXAMPLES, "train")
_ELEMENTS_PER_BATCH = {"cpu": 2**19, "cuda": 2**23}  # On a CPU, a batch should stay in the cache.
_MAX_ELEMENTS = 2**28
_ELEMENTS_ON_ALL_WIRES = 2**26
MAX_IN_ALL = 2**29  # Weights, and values per example.


@torch.no_grad()
def probe(link: Link, nodes: list[Node]) -> None:
    weights = values = 0
    for node in nodes:
        node.block.eval()
        block: Any = node.block
        if not block.built and node.calibrates:  # It cannot run at all without.
            with blamed_on(node.declaration):
                block.calibrate([node.read_inputs(link.sample)])
        link.execute([node], PROBE, link.sample, "build")
        _check_outputs(node, link.sample[node.key])
        if node.name == LEDGER:
            check_growth(node, link.sample)
        if node.weights_from:
            with blamed_on(node.declaration):
                share(block, node.weights_from.block)
        copies = 0 if node.copy else node.declaration.copies  # The first stands for all, before they are made.
        weights, values = weights + copies * count_weights([node]), values + copies * sum(example_sizes(link, [node]))
        for count, what in ((weights, "weights"), (values, "values per example")):
            if count > MAX_IN_ALL:
                raise LinkError(node.where.that(f"takes the link past its limit of {MAX_IN_ALL:,} {what}."))
        drawing: set[Node] = set()
        link.execute([node], PROBE, link.sample, "probe", drawing=drawing)
        node.random, node.learns = bool(drawing), node.learns or _learns(link, node)


def _learns(link: Link, node: Node) -> bool:
    """A frozen network has state too, and learns nothing."""
    if trainable(node) or not node.block.state_dict() or node not in link.trained:
        return bool(trainable(node))
    if node.fits:
        return True
    before = [tensor.clone() for tensor in node.block.state_dict().values()]
    with restored([node]):
        node.block.train()
        link.execute([node], PROBE, dict(link.sample), "learn")
        node.block.eval()
        return not all(map(torch.equal, before, node.block.state_dict().values()))


@torch.no_grad()
def check_repeatability(link: Link) -> None:
    """Finds state outside a block's attributes, and generators that no seed reaches."""
    if not (users := [node for node in link.evaluated if not node.is_built_in]):
        return
    link.execute(upstream(link.nodes, users), dataclasses.replace(PROBE, start=PROBE.size), {}, "in between")
    for node in reversed(users):
        if not alike(link.sample[node.key], link.execute([node], PROBE, dict(link.sample), "probe")[node.key]):
            raise LinkError(
                node.where.that(
                    "gives other outputs for the same inputs and seed. It keeps state between calls, or reads "
                    "another block's, or draws from a generator that a run cannot seed. Pass data on wires, and draw "
                    "from the global generator of torch, NumPy, Python or Sionna, or from an attribute of the block."
                )
            )


def alike(first: Any, second: Any) -> bool:
    """But for rounding, which parallel sums may do in any order."""
    pairs = zip(tensors_in(first), tensors_in(second), strict=True)
    return all(a.shape == b.shape and torch.allclose(a, b, rtol=1e-4, atol=1e-6) for a, b in pairs)


def default_batch(link: Link, device_type: str | None = None) -> int:
    """A batch size at which the largest value on a wire is of a comfortable size."""
    # A data set's images are encoded once for all points and passes, so they count for less.
    repeated = [node for node in link.evaluated if node.needs or link.examples("test") is None]
    largest = max(16, _largest_example(link) // 4, *example_sizes(link, repeated))
    size = _ELEMENTS_PER_BATCH[device_type or link.device.type] // largest
    if (device_type or link.device.type) == "cpu" and link.examples("test") is None:
        size *= 2  # Without networks, the engine's cost per batch weighs more than the cache.
    return max(1, min(size, _ELEMENTS_ON_ALL_WIRES // sum(example_sizes(link, link.evaluated))))


def check_batch_sizes(link: Link) -> None:
    for section, settings in (("train", link.flowgraph.train), ("evaluate", link.flowgraph.evaluate)):
        if settings and settings.batch and (count := settings.batch * _largest_example(link)) > _MAX_ELEMENTS:
            raise LinkError(
                link.flowgraph.describe(section, "batch").that(
                    f"puts {count:,} values on one wire. The limit is {_MAX_ELEMENTS:,}. Use a smaller batch."
                )
            )


def example_sizes(link: Link, nodes: list[Node]) -> list[int]:
    """The values per example of each tensor that the nodes give."""
    return [tensor.numel() // PROBE.size for node in nodes for tensor in tensors_in(link.sample[node.key])]


def _largest_example(link: Link) -> int:
    return max(example_sizes(link, link.evaluated))


def _check_outputs(node: Node, outputs: tuple[object, ...]) -> None:
    """Users' blocks may not return what their annotations promise."""
    ports = node.outputs
    if len(outputs) != len(ports):
        raise LinkError(node.where.that(f"returned {len(outputs)} values, but declares {len(ports)}."))
    for port, output in zip(ports, outputs, strict=True):
        users = node.declaration.gathers
        if port.per_user and not (isinstance(output, list) and len(output) == users):
            raise LinkError(node.where.that(f"must return a list with one {port.kind} for each of {users} users."))
        for value in output if isinstance(output, list) and port.per_user else [output]:
            if not isinstance(value, tuple(port.kinds.values())):
                raise LinkError(node.where.that(f"declares {port.kind}, but returned {type(value).__name__}."))
            if isinstance(value, Value) and (flaw := value.flaw()):
                raise LinkError(node.where.that(f"returned {flaw}."))
            shape = list(tensors_in(value)[0].shape)
            if not isinstance(value, Loss) and shape[:1] != [PROBE.size]:
                raise LinkError(
                    node.where.that(
                        f"returned shape {shape} for {PROBE.size} examples. The first axis must count examples."
                    )
                )
