import os
from pathlib import Path

import pytest
import torch
from helpers import BRIEF, TOIB, WSDC, error_of
from scipy import integrate, stats
from torch import nn

import linksim
from linksim import Batch, blocks
from linksim.blocks import OrthogonalMomentum
from linksim.blocks.networks import pretrained
from linksim.blocks.networks.backbones import StagedConv

CIFAR = Path(os.environ.get("LINKSIM_DATA", "absent")).absolute()


@pytest.mark.parametrize(
    ("shape", "backbone"),
    [
        ((1, 8, 8), "small_conv"),
        ((3, 5, 9), "small_conv"),
        ((1, 28, 28), "conv"),
        ((3, 64, 40), "conv"),
        ((20,), "mlp"),
        ((4, 6), "mlp"),
    ],
)
@pytest.mark.parametrize("batch", [1, 4])
def test_the_backbone_suits_the_input(shape, backbone, batch):
    encoder = blocks.Encoder([5, 2])
    assert encoder(torch.rand(batch, *shape)).shape == (batch, 5, 2)
    assert encoder.summary() == f"backbone {backbone}"


def test_a_gaussian_encoder_samples_in_training_and_sends_the_mean_after():
    encoder, inputs = blocks.GaussianEncoder([2000]), torch.rand(50, 6)
    features, posterior = encoder(inputs)
    assert ((features - posterior.mean) / (posterior.log_variance / 2).exp()).std().item() == pytest.approx(1, abs=0.01)
    features, posterior = encoder.eval()(inputs)
    assert torch.equal(features, posterior.mean)


def test_a_sampled_quantizer_draws_from_its_softmax():
    quantizer, features = blocks.SampledQuantizer(4), (torch.randn(1, 1, 3) * 3).expand(100_000, 1, 3)
    shares = quantizer(features).values.flatten().bincount(minlength=4) / 100_000
    torch.testing.assert_close(shares, quantizer.logits(features)[0, 0].softmax(0), atol=0.006, rtol=0)


def test_a_codebook_starts_from_the_constellation_that_it_feeds():
    def correlation(init):
        link = linksim.run(WSDC, BRIEF | {"order": 64, "vq.init": init}).link
        distances = [torch.pdist(each) for each in (link["vq"].codebook, link["mod"].constellation.coordinates)]
        return torch.stack(distances).corrcoef()[0, 1].item()

    assert correlation("constellation") > 0.9
    assert abs(correlation("random")) < 0.3


def test_whitening_gives_patches_of_unit_covariance():
    network, images = StagedConv(3, [8]), torch.rand(64, 3, 9, 9).cumsum(3)
    network(images)
    outputs = nn.functional.conv2d(images, network.whitening, network.offset)[:, :12].transpose(0, 1).flatten(1)
    torch.testing.assert_close(outputs.cov(), torch.eye(12), atol=0.01, rtol=0)


def test_orthogonal_momentum_evens_out_the_singular_values():
    weight = nn.Parameter(nn.functional.normalize(torch.randn(4, 27)).view(4, 3, 3, 3))
    before = weight.detach().clone()
    weight.grad = torch.randn(4, 3, 3, 3) * torch.tensor([1, 3, 10, 20]).view(4, 1, 1, 1)
    OrthogonalMomentum([weight], lr=1).step()
    values = torch.linalg.svdvals((before - weight).flatten(1))
    assert 0.5 < values.min() <= values.max() < 1.3


@pytest.fixture
def digits_backbone(cli):
    classifier = {
        "source.name": "digits",
        "classifier.widths": [16, 32],
        "train": {"steps": 60, "lr": 0.004, "filter_lr": 0.1},
    }
    assert linksim.run("cifar10_backbone", classifier, out="backbone").value("accuracy") > 0.9
    assert cli("export", "backbone", "classifier", "mine.safetensors").exit_code == 0
    return BRIEF | {"encoder.weights": "mine.safetensors"}


def test_frozen_features_are_computed_once_and_equal_the_backbones(digits_backbone, monkeypatch):
    pretrained._shared.cache_clear()
    first = linksim.run(TOIB, digits_backbone)
    assert len(list(Path("cache/features").iterdir())) == 2
    source, encoder = first.link["source"], first.link["encoder"]
    images = source(Batch(40, "test", device=first.link.device)).image
    torch.testing.assert_close(encoder(images).features, encoder(images.clone()).features, atol=1e-4, rtol=1e-4)
    assert not any(name.startswith("encoder.1.backbone") for name in first.link.state())
    pretrained._shared.cache_clear()
    monkeypatch.setattr(pretrained.Pretrained, "_compute", None)
    assert linksim.run(TOIB, digits_backbone).rows == first.rows


def test_other_weights_get_other_features_and_another_training(digits_backbone, cli):
    pretrained._shared.cache_clear()
    first = linksim.run(WSDC, digits_backbone, out="out")
    linksim.run("backbone/resolved.yaml", seed=1, out="backbone")
    Path("mine.safetensors").unlink()
    cli("export", "backbone", "classifier", "mine.safetensors")
    assert linksim.run(WSDC, digits_backbone, out="out").history != first.history
    assert len(list(Path("cache/features").iterdir())) == 4


def test_fine_tuning_starts_from_the_file_and_moves_a_copy(digits_backbone):
    link = linksim.run(TOIB, digits_backbone | {"encoder.frozen": False}).link
    stored = pretrained.load_pretrained(Path("mine.safetensors"), link.device).network.stages[1].weight
    first, second = (link["encoder", user].backbone.stages[1].weight for user in (1, 2))
    assert 0 < (first - stored).abs().max() < 0.02
    assert not torch.equal(first, second)


def test_options_of_another_backbone_are_refused():
    assert "takes 3 channels, not 1" in error_of(TOIB, {"encoder.backbone": "pretrained"})
    assert "applies to the backbone pretrained" in error_of(TOIB, {"encoder.frozen": True})
    assert "too many for 8 x 8" in error_of(TOIB, {"encoder.backbone": "conv"})
    assert "limit" in error_of(WSDC, {"dim": 10**6})


@pytest.mark.skipif(not (CIFAR / "cifar-10-batches-bin").exists(), reason="needs CIFAR-10 in $LINKSIM_DATA")
def test_the_shipped_backbone_separates_the_validation_split(monkeypatch):
    monkeypatch.setenv("LINKSIM_DATA", str(CIFAR))
    source = blocks.Dataset("cifar10").eval()
    network = pretrained.load_pretrained(pretrained.SHIPPED, torch.device("cpu")).network
    known, unknown = source(Batch(500, "train")), source(Batch(500, "validation"))
    features = network(known.image)
    centres = torch.stack([features[known.label.values == label].mean(0) for label in range(10)])
    assert (torch.cdist(network(unknown.image), centres).argmin(1) == unknown.label.values).float().mean() > 0.9


def test_the_label_code_is_a_simplex_with_the_error_rate_of_one():
    modulator, labels = blocks.LabelModulator(5), torch.randint(10, (200_000,))
    signal = modulator(torch.eye(10)[labels])
    words = modulator.words.flatten(1)
    torch.testing.assert_close(words @ words.T / 5, (10 * torch.eye(10) - 1) / 9, atol=1e-5, rtol=0)
    decided = blocks.LabelDemodulator(modulator)(blocks.AWGN(-2)(signal)).argmax(1)
    distance = (2 * 5 * 10**-0.2 * 10 / 9) ** 0.5
    correct = integrate.quad(lambda x: stats.norm.pdf(x - distance) * stats.norm.cdf(x) ** 9, -10, 15)[0]
    assert (decided == labels).float().mean().item() == pytest.approx(correct, abs=0.003)


def test_information_change_is_what_the_channel_lost():
    def draw():
        labels = torch.randint(4, (4000,))
        return torch.eye(4)[labels], torch.eye(2)[labels % 2], linksim.Label(labels, 4)

    metric = blocks.InformationChange()
    metric.calibrate([draw()])
    assert metric(*draw()).values.mean().item() == pytest.approx(-1, abs=0.03)


def test_latent_overlap():
    features = [torch.tensor([[1.0, 0], [1, 0]]), torch.tensor([[0, 3.0], [-2, 0]])]
    assert blocks.LatentOverlap()(features, [torch.zeros(2)] * 2).values.tolist() == [0, 1]


def test_the_first_training_batch_sets_the_whitening():
    link = linksim.run(WSDC, BRIEF | {"encoder.widths": [8], "train.steps": 1}).link
    link.set_training(True)
    images = link.execute(link.nodes[:1], linksim.Batch(128), {}, "train", 0)["source", 0][0]
    backbone = link["encoder"].backbone
    whitened = torch.nn.functional.conv2d(images, backbone.whitening[:4], backbone.offset[:4])
    torch.testing.assert_close(whitened.transpose(0, 1).flatten(1).cov().cpu(), torch.eye(4), atol=0.01, rtol=0)
