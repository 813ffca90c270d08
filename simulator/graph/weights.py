"""The state of a link's blocks: reading it, loading it, and sharing it between blocks."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import torch
from torch import Tensor

from linksim.simulator.common.errors import LinkError
from linksim.simulator.graph.node import Node, blamed_on, trainable
from linksim.simulator.protocol.block import Block


def state_of(nodes: list[Node]) -> dict[str, Tensor]:
    """Named block.user.tensor."""
    return {f"{node.label}.{name}": tensor for node in nodes for name, tensor in node.block.state_dict().items()}


def load_state(nodes: list[Node], state: Mapping[str, Tensor]) -> None:
    for node in nodes:
        prefix = f"{node.label}."
        tensors = {name.removeprefix(prefix): tensor for name, tensor in state.items() if name.startswith(prefix)}
        with blamed_on(node.declaration):
            node.block.load_state_dict(tensors)


def share(follower: Block, leader: Block) -> None:
    """Make the follower use the leader's own tensors."""
    theirs, ours = (block.state_dict(keep_vars=True) for block in (leader, follower))
    shapes = [{name: list(tensor.shape) for name, tensor in state.items()} for state in (ours, theirs)]
    if odd := [name for name in shapes[0] | shapes[1] if shapes[0].get(name) != shapes[1].get(name)]:
        found = f"{shapes[0].get(odd[0])} here and {shapes[1].get(odd[0])} there"
        raise LinkError(f"shared weights must have one shape, but {odd[0]} has {found}.")
    for name, tensor in theirs.items():
        path, _, attribute = name.rpartition(".")
        setattr(follower.get_submodule(path), attribute, tensor)


@contextmanager
def restored(nodes: list[Node]) -> Iterator[None]:
    saved = {name: tensor.clone() for name, tensor in state_of(nodes).items()}
    try:
        yield
    finally:
        load_state(nodes, saved)


@torch.no_grad()
def jostle(nodes: list[Node], by: float) -> None:
    """A layer that starts at zero would hide all that lies before it."""
    for parameter in (parameter for node in nodes for parameter in trainable(node)):
        parameter.add_(torch.randn_like(parameter), alpha=by)
