"""In evaluation, `forward` changes no attribute and no input."""

import pytest
import torch
from laws.chains import seeds
from laws.links import NAMES, results_of
from laws.running import results_of_chain

from linksim import Batch


def snapshot(value, path="", depth=6):
    """All that can be reached from a value, by path. It stops at the graph and at a counterpart."""
    if isinstance(value, torch.Tensor):
        data = value.detach().resolve_conj().numpy().tobytes()
        return {path: (tuple(value.shape), hash(data))}
    if isinstance(value, list | tuple):
        value = dict(enumerate(value))
    elif hasattr(value, "__dict__") and not hasattr(value, "read_inputs") and not isinstance(value, type):
        value = {name: part for name, part in vars(value).items() if name != "of"}
    if not isinstance(value, dict):
        return {path: repr(value)}
    parts = (snapshot(part, f"{path}.{name}", depth - 1) for name, part in value.items() if depth)
    return {name: leaf for part in parts for name, leaf in part.items()}


@torch.no_grad()
def changes_in(link):
    values, changed = {}, set()
    for node in link.evaluated:
        watched = {node.name: node.block, f"input of {node.name}": node.read_inputs(values)}
        before = snapshot(watched)
        link.execute([node], Batch(7, "test", 11), values, "test", 1, 11)
        changed |= {path for path, _ in before.items() ^ snapshot(watched).items()}
    return sorted(changed)


@pytest.mark.parametrize("name", NAMES)
def test_every_block(name):
    assert changes_in(results_of(name).link) == []


@pytest.mark.parametrize("seed", seeds(30))
def test_random_chains(seed):
    assert changes_in(results_of_chain(seed).link) == []
