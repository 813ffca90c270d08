"""Checks, loss by loss, that gradients reach what they should train.

The sum would not do: a regulariser on the encoder hides that the task loss never gets there.
"""

import torch
from torch import Tensor

from linksim.simulator.common.errors import LinkError, Problems
from linksim.simulator.graph.link import Link
from linksim.simulator.graph.node import Node, downstream, trainable, upstream
from linksim.simulator.graph.weights import jostle, restored
from linksim.simulator.numerics.randomness import reseed
from linksim.simulator.protocol.ports import Batch, tensors_in
from linksim.simulator.protocol.site import Values
from linksim.simulator.protocol.tensorflow_blocks import without_penalties

_BATCH = Batch(12, "train")


def check_gradients(link: Link) -> None:
    learners = [node for node in link.nodes if trainable(node)]
    if not learners:
        if link.losses:
            raise LinkError(link.losses[0].where.that("is a loss, but no block has anything to learn."))
        return
    try:
        with restored(link.nodes), torch.enable_grad(), without_penalties():
            reseed(link.device, link.seed, "gradient check")
            jostle(learners, 1e-3)
            link.set_training(True)
            _check(link, learners, link.execute(link.trained, _BATCH, {}, "gradient check"))
            _check_small_batch(link)
    finally:
        link.set_training(False)


def _check_small_batch(link: Link) -> None:
    """Some blocks need several examples, as batch normalisation does."""
    if (settings := link.flowgraph.train) and settings.batch < _BATCH.size:
        try:
            link.execute(link.trained, Batch(settings.batch, "train"), {}, "gradient check")
        except LinkError as error:
            where = link.flowgraph.describe("train", "batch")
            cause = f"{settings.batch} is too small a batch for this link. {error.mistakes[0].text}"
            raise LinkError(where.cause(cause)) from None


def _check(link: Link, learners: list[Node], values: Values) -> None:
    problems = Problems()
    taught: set[Node] = set()
    for node in link.losses:
        needed = upstream(link.nodes, [node])
        for _, loss in node.outputs_of("Loss", values):
            reached = _reached(loss.value, [each for each in needed if each in learners])
            if loss.weight:
                taught |= reached
            if missed := [each for each in needed if each in learners and each not in reached]:
                cut = _cut(node, downstream(needed, missed[-1:]), values)
                problems.add(
                    node.where.cause(
                        f"its gradient never reaches {missed[-1].name}{cut}. "
                        "Give that path a gradient, or freeze what lies before it. "
                        "A quantizer with estimator: classic carries it past hard decisions."
                    )
                )
            elif not reached:
                problems.add(node.where.that("is a loss, but nothing before it can learn."))
    problems.raise_if_any()
    for node in learners:
        if node not in taught and not any(
            (other.weights_from or other) is (node.weights_from or node) for other in taught
        ):
            problems.add(node.where.that("has weights, but no loss trains them. Wire a loss after it."))
    problems.raise_if_any()


def _reached(loss: Tensor, nodes: list[Node]) -> set[Node]:
    owners = [(node, parameter) for node in nodes for parameter in trainable(node)]
    if not loss.requires_grad or not owners:
        return set()
    gradients = torch.autograd.grad(loss, [each for _, each in owners], retain_graph=True, allow_unused=True)
    linked = [(node, each) for (node, _), each in zip(owners, gradients, strict=True) if each is not None]
    # Rounding passes a gradient of zeros. A loss that is zero on this batch, like a hinge, proves nothing.
    return {node for node, gradient in linked if gradient.any() or loss == 0}


def _cut(loss: Node, path: list[Node], values: Values) -> str:
    """Names the last block whose output gets a gradient while its input does not."""
    value = loss.outputs_of("Loss", values)[0][1].value

    def gets_gradient(node: Node) -> bool:
        tensors = [tensor for tensor in tensors_in(values[node.key]) if tensor.requires_grad]
        if not tensors or not value.requires_grad:
            return False
        gradients = torch.autograd.grad(value, tensors, retain_graph=True, allow_unused=True)
        return any(gradient is not None and gradient.any() for gradient in gradients)

    for node in path:
        if node is not path[0] and not any(tensor.requires_grad for tensor in tensors_in(values[node.key])):
            return f": it stops at {node.name}"
    for node in reversed(path[1:]):
        if not any(gets_gradient(producer) for producer in node.producers if producer in path):
            return f": it stops at {node.name}"
    return ""
