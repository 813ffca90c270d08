import dataclasses

import pytest
import torch
from helpers import BRIEF, TOIB, WSDC, error_of

import linksim
from linksim import Batch, Block, Features, Index, blocks


class Rounding(Block, type="test_rounding"):
    def forward(self, features: Features) -> Features:
        return features.round()


class Hard(Block, type="test_hard"):
    def forward(self, index: Index) -> Index:
        return dataclasses.replace(index, soft=None)


class StartsAtZero(Block, type="test_starts_at_zero"):
    def __init__(self):
        super().__init__()
        self.factor = torch.nn.Parameter(torch.zeros(()))

    def forward(self, features: Features) -> Features:
        return features * self.factor


def task_gradients(overrides):
    link = linksim.run(WSDC, BRIEF | overrides).link
    link.set_training(True)
    loss = link.execute(link.trained, Batch(64), {})["task", 0][0].value
    return torch.autograd.grad(loss, [link["encoder"].backbone[0].weight, link["vq"].codebook]), link


@pytest.mark.parametrize(
    "overrides",
    [
        {},
        {"order": 256},
        {"mod.type": "psk"},
        {"channel.type": "rayleigh"},
        {"snr_db": 100},
        {"vq.estimator": "classic"},
        {"vq.type": "sampled_quantizer"},
        {"vq.type": "sampled_quantizer", "vq.estimator": "classic"},
        {"demod.posterior": True, "lookup.weighted": True, "mod.trainable": True},
    ],
    ids=str,
)
def test_the_task_loss_alone_reaches_the_encoder_and_the_codebook(overrides):
    for gradient in task_gradients(overrides)[0]:
        assert gradient.isfinite().all()
        assert gradient.norm() > 1e-4


@pytest.mark.parametrize("estimator", ["chain", "classic"])
@pytest.mark.parametrize("training", [True, False])
def test_the_receiver_gets_hard_codewords_and_nothing_clean(estimator, training):
    quantizer, modulator = blocks.VectorQuantizer(16, estimator).train(training), blocks.QAM(16).train(training)
    features = torch.randn(20, 5, 8, requires_grad=True)
    sent = quantizer(features)
    assert torch.equal(sent.values, torch.cdist(features, quantizer.codebook).argmin(2))
    signal = modulator(sent)
    assert torch.equal(signal.samples, modulator.constellation.points[sent.values] * signal.header.symbols.scale)
    received = blocks.Demodulator(modulator).train(training)(blocks.AWGN(-5)(signal))
    assert (received.values != sent.values).any()
    assert torch.equal(blocks.CodebookLookup(quantizer).train(training)(received), quantizer.codebook[received.values])


def test_the_classic_estimator_copies_the_gradient():
    quantizer, features = blocks.VectorQuantizer(4, "classic"), torch.randn(3, 2, 5, requires_grad=True)
    gradient = torch.randn(3, 2, 5)
    blocks.CodebookLookup(quantizer)(quantizer(features)).backward(gradient)
    assert torch.equal(features.grad, gradient)


def test_a_regulariser_does_not_hide_a_cut_in_the_task_gradient():
    message = error_of(WSDC, {"blocks.cut": {"type": "test_hard"}, "rewire": ["demod -> cut -> lookup"]})
    assert "task: its gradient never reaches encoder: it stops at cut." in message


def test_a_gradient_of_zeros_is_a_cut_too():
    message = error_of(TOIB, {"blocks.cut": {"type": "test_rounding"}, "rewire": ["demod -> cut -> decoder"]})
    assert "task: its gradient never reaches encoder: it stops at cut." in message


def test_a_layer_that_starts_at_zero_is_no_cut_and_the_check_leaves_it_at_zero():
    extra = {"blocks.zero": {"type": "test_starts_at_zero"}, "rewire": ["demod -> zero -> decoder"]}
    link = linksim.run(TOIB, BRIEF | extra | {"train.lr": 1e-30}).link
    assert link["zero"].factor.abs() < 1e-20


def test_weights_that_no_loss_trains_are_an_error():
    assert "decoder has weights, but no loss trains them" in error_of(TOIB, {"task": None})
    assert "decoder has weights, but no loss trains them" in error_of(TOIB, {"task.weight": 0})
    assert "Add a section such as train" in error_of(TOIB, {"train": None})
