"""The code that a GPU runs, as far as it can be tried without one."""

import pytest
import torch
from helpers import BRIEF, TOIB, assert_near, uncoded

import linksim
from linksim import Batch, blocks
from linksim.simulator.numerics import devices
from linksim.simulator.protocol.ports import tensors_in


@pytest.fixture
def without_kernels(monkeypatch):
    monkeypatch.setattr(devices, "KERNEL_DEVICES", set())


def test_noise_and_decisions_meet_theory(without_kernels):
    assert_near(uncoded(10).row("ser"), 0.22203)
    assert_near(uncoded(10, order=4, channel__type="rayleigh", channel__coherence=1).row("ber"), 0.04356)


@pytest.mark.parametrize("order", [4, 8, 32, 1024])
def test_decisions_equal_the_kernels(order, monkeypatch):
    samples, constellation = torch.randn(50, 50, dtype=torch.complex64), blocks.QAM(order).constellation
    expected = constellation.nearest(samples)
    monkeypatch.setattr(devices, "KERNEL_DEVICES", set())
    assert torch.equal(constellation.nearest(samples), expected)


@pytest.mark.parametrize("kind", ["ldpc", "polar", "convolutional"])
def test_codes_decode(kind, without_kernels):
    settings = {"k": 40, "n": 80, "code.type": kind, "evaluate": {"sweep": {"snr_db": [0, 14]}, "stop": {"trials": 50}}}
    assert [row.value for row in linksim.run("ldpc_qam", settings).select("bler")] == [pytest.approx(1, abs=0.05), 0]


@pytest.mark.parametrize(
    ("flowgraph", "more"),
    [(TOIB, {"channel.type": "awgn"}), ("wsdc_best", {"dataset": "digits", "encoder.widths": [8]}), ("deepjscc", {})],
)
def test_a_training_step_reads_nothing_back(flowgraph, more):
    """The meta device holds no values, so whatever would make a GPU wait fails on it."""
    link = linksim.run(flowgraph, BRIEF | more, device="cpu").link
    link.set_training(True)
    link.execute(link.trained, Batch(8), {})
    values, batch = {}, Batch(8, device="meta")
    for node in link.trained:
        inputs = node.read_inputs(values) + [batch] * node.declaration.ports.takes_batch
        result = node.block.to("meta")(*inputs)
        values[node.key] = result if isinstance(result, tuple) else (result,)
    sum(values[node.key][0].value for node in link.losses).backward()
    assert all(each.is_meta for each in tensors_in(list(values.values())))
