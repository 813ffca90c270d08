"""With the medium's output replaced by noise, nothing gets through."""

import dataclasses

import pytest
import torch
from helpers import TOIB, WSDC
from laws.chains import Chain, seeds
from laws.links import NAMES, results_of
from laws.running import results_of_chain, unless_refused, wires

import linksim
from linksim import Batch, Medium, Source
from linksim.simulator.protocol.ports import tensors_in

SIZE = 40


def with_main_tensor(value, change):
    if isinstance(value, list | tuple):
        return type(value)(with_main_tensor(item, change) for item in value)
    if isinstance(value, torch.Tensor):
        return change(value)
    name = next(field.name for field in dataclasses.fields(value) if not field.kw_only)
    return dataclasses.replace(value, **{name: change(getattr(value, name))})


def noise_like(tensor):
    generator = torch.Generator().manual_seed(0)
    if tensor.is_floating_point() or tensor.is_complex():
        return torch.randn(tensor.shape, dtype=tensor.dtype, generator=generator)
    return torch.randint(2, tensor.shape, generator=generator).to(tensor.dtype)


def leaks_in(link, receivers=None):
    """The receivers whose outputs change when the examples change places, though they hear the same noise."""

    def heard(shift):
        def tamper(node, outputs):
            if isinstance(node.block, Source):
                return with_main_tensor(tuple(outputs), lambda tensor: tensor.roll(shift, 0))
            return with_main_tensor(tuple(outputs), noise_like) if isinstance(node.block, Medium) else outputs

        return wires(link, Batch(SIZE, "test"), tamper=tamper)

    if receivers is None:
        past = set()
        for node in link.nodes:
            if isinstance(node.block, Medium) or past.intersection(node.producers):
                past.add(node)
        receivers = {node.name for node in past if node.declaration.ports.outputs[0].kind not in ("Tally", "Loss")}
    first, second, leaks = heard(0), heard(1), []
    for node in (node for node in link.nodes if node.name in receivers):
        one, other = (tensors_in(values[node.key])[0].reshape(SIZE, -1) + 0.0 for values in (first, second))
        if (~torch.isclose(one, other, rtol=1e-2, atol=1e-3)).any(1).float().mean() > 0.1:
            leaks.append(node.name)
    return leaks


@pytest.mark.parametrize("name", NAMES)
def test_every_block(name):
    assert leaks_in(results_of(name).link) == []


@pytest.mark.parametrize("seed", seeds(40))
def test_random_chains(seed):
    assert leaks_in(results_of_chain(seed).link) == [], Chain(seed)


@pytest.mark.parametrize(
    ("flowgraph", "wire"),
    [(WSDC, "vq -> lookup"), (WSDC, "mod -> demod"), (TOIB, "superpose -> equalizer"), ("ldpc_qam", "mod -> demod")],
)
def test_a_wire_around_the_medium_is_refused_or_carries_nothing(flowgraph, wire):
    # A meter on the channel keeps it in use.
    overrides = {"blocks.heard": {"type": "measured_power"}, "rewire": [wire, "channel -> heard"]}
    overrides |= {"evaluate.sweep.snr_db": [0], "evaluate.stop.trials": 1}
    overrides |= {} if flowgraph == "ldpc_qam" else {"train.steps": 2}
    results = unless_refused(linksim.run, flowgraph, overrides, device="cpu")
    assert results is None or leaks_in(results.link, {"decoder"}) == []
