"""A block can be subclassed, copied and pickled, and stays the same block."""

import copy
import pickle
import types

import pytest
import torch
from laws.families import TYPES
from laws.links import NAMES, flowgraph_of, results_of, types_in
from laws.running import first_batch, same_tensors, wires

import linksim
from linksim.simulator.protocol import registry


@pytest.mark.parametrize("name", NAMES)
def test_subclasses_give_the_same_rows(name, monkeypatch):
    monkeypatch.setattr(registry, "_users", {})
    flowgraph = flowgraph_of(name)
    for kind in types_in(flowgraph):
        types.new_class(f"My{kind}", (TYPES[kind],), {"type": f"my_{kind}"}, lambda x: x.update(__module__=__name__))
    for spec in filter(None, flowgraph["blocks"].values()):
        spec["type"] = f"my_{spec['type']}"
    assert linksim.run(flowgraph, device="cpu").rows == results_of(name).rows


CLONES = {"copy": copy.copy, "deepcopy": copy.deepcopy, "pickle": lambda block: pickle.loads(pickle.dumps(block))}


@pytest.mark.parametrize("way", CLONES)
@pytest.mark.parametrize("name", NAMES)
def test_a_clone_gives_the_same_outputs(name, way, monkeypatch):
    link, batch, faults = results_of(name).link, first_batch(6), {}
    values = wires(link, batch)
    for node in (node for node in link.nodes if type(node.block) in TYPES.values()):
        try:
            clone = CLONES[way](node.block)
        except Exception as error:
            faults[node.block.type_name] = repr(error)
            continue
        with monkeypatch.context() as patch, torch.no_grad():
            patch.setattr(node, "block", clone)
            again = link.execute([node], batch, dict(values), "test", 0, 0)
        if type(clone) is not type(node.block) or not same_tensors(again[node.key], values[node.key]):
            faults[node.block.type_name] = "differs"
    assert faults == {}
