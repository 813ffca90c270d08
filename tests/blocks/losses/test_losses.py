import itertools

import pytest
import torch
from helpers import BRIEF, TOIB, WSDC, error_of
from scipy import stats
from torch.distributions import Categorical, Normal, kl_divergence

import linksim
from linksim import Gaussian, Label, blocks
from linksim.blocks.losses import transport


def test_gaussian_kl_equals_torchs():
    mean, log_variance = torch.randn(2, 5, 3, 2)
    expected = kl_divergence(Normal(mean, (log_variance / 2).exp()), Normal(0, 1)).sum() / 5
    torch.testing.assert_close(blocks.GaussianKL()(Gaussian(mean, log_variance)).value, expected)


def test_discrete_rate_terms_equal_torchs():
    quantizer, features = blocks.SampledQuantizer(6), torch.randn(9, 3, 4) * 3
    quantizer(features)
    posterior = Categorical(logits=quantizer.logits(features))
    rate = kl_divergence(posterior, Categorical(posterior.probs.mean(0))).sum() / 9
    torch.testing.assert_close(blocks.IndexRate(quantizer)(features).value, rate)
    torch.testing.assert_close(blocks.IndexEntropy(quantizer)(features).value, -posterior.entropy().sum() / 9)


def test_commitment_is_the_distance_to_the_chosen_codewords():
    quantizer, features = blocks.VectorQuantizer(6), torch.randn(9, 3, 4)
    index = quantizer(features)
    expected = torch.cdist(features, quantizer.codebook).amin(2).square().mean() / 4
    torch.testing.assert_close(blocks.Commitment(quantizer)(features, index).value, 1.25 * expected)


def test_club_equals_the_double_sum_of_eq_10():
    users, batch, classes = 3, 14, 6
    features = list(torch.randn(users, batch, 4) + 1)
    labels = [Label(torch.tensor([5, *torch.randint(4, (batch - 1,))]), classes) for _ in range(users)]
    club = blocks.CLUB()
    for _ in range(30):
        club.fit(features, labels)
    given, features = features, [(user - user.mean(0)) / user.std(0, correction=0) for user in features]
    pairs = list(itertools.permutations(range(users), 2))
    inputs = torch.stack([torch.cat([features[i], torch.eye(classes)[labels[i].values]], 1) for i, _ in pairs])
    expected = 0
    means, raw = ((inputs @ club.first).relu() @ club.second + club.bias).chunk(2, 2)
    for (i, j), mean, log_variance in zip(pairs, means, 3 * (raw / 3).tanh(), strict=True):
        for w in range(classes):
            members = (labels[i].values == w).nonzero()[:, 0].tolist()
            if (count := len(members)) < 2:
                continue
            log_q = {
                (v, u): Normal(mean[v], (log_variance[v] / 2).exp()).log_prob(features[j][u]).sum()
                for v, u in itertools.product(members, members)
            }
            matched = sum(log_q[v, v] for v in members) / count
            mismatched = sum(log_q[pair] for pair in itertools.permutations(members, 2)) / (count * (count - 1))
            expected += count / batch * (matched - mismatched)
    assert expected > 1
    torch.testing.assert_close(club(given, labels).value, expected, rtol=1e-4, atol=0)


def gaussian_pair(correlation, count, class_offset=0):
    labels = Label(torch.randint(2, (count,)), 2)
    first, other = torch.randn(2, count, 4)
    offset = class_offset * labels.values[:, None]
    return [first + offset, correlation * first + (1 - correlation**2) ** 0.5 * other + offset], [labels, labels]


@pytest.mark.parametrize(("correlation", "offset", "expected"), [(0.5, 0, 1 / 3), (0, 0, 0), (0, 3, 0)])
def test_club_on_gaussians_whose_value_is_known(correlation, offset, expected):
    club = blocks.CLUB()
    for _ in range(500):
        club.fit(*gaussian_pair(correlation, 1024, offset))
    per_pair_and_dimension = club(*gaussian_pair(correlation, 50_000, offset)).value / 8
    assert per_pair_and_dimension == pytest.approx(expected, abs=0.02)


@pytest.mark.parametrize(
    ("scales", "offsets"),
    [((0.1, 0.1), (0, 0)), ((10, 10), (0, 0)), ((30, 30), (0, 0)), ((0.1, torch.tensor([30, 1, 0.01, 5])), (50, -4))],
)
def test_club_is_the_same_at_any_scale_and_offset(scales, offsets):
    def moved(count):
        features, labels = gaussian_pair(0.5, count)
        return [user * scale + offset for user, scale, offset in zip(features, scales, offsets, strict=True)], labels

    club = blocks.CLUB()
    for _ in range(300):
        club.fit(*moved(1024))
    assert club(*moved(50_000)).value / 8 == pytest.approx(1 / 3, abs=0.02)


def test_club_gains_nothing_from_shrinking_features_and_bears_constant_ones():
    features, labels = gaussian_pair(0.5, 256)
    features[1][:, :2] = torch.tensor([0, 0.3])
    club, scale = blocks.CLUB(), torch.ones((), requires_grad=True)
    for _ in range(50):
        club.fit(features, labels)
    club([user * scale for user in features], labels).value.backward()
    assert scale.grad == pytest.approx(0, abs=0.01)


def test_the_literal_phase_a_overshoots():
    club = blocks.CLUB(critic="estimate")
    for _ in range(200):
        club.fit(*gaussian_pair(0.5, 256))
    assert club(*gaussian_pair(0.5, 5000)).value / 8 > 10


def test_the_main_backward_pass_leaves_the_critic_alone():
    features, labels = gaussian_pair(0.5, 64)
    club = blocks.CLUB()
    club.fit([each.requires_grad_() for each in features], labels)
    assert features[0].grad is None
    club(features, labels).value.backward()
    assert all(parameter.grad is None for parameter in club.parameters())
    assert all(each.grad.any() for each in features)


def test_the_club_term_lowers_the_estimate_when_users_send_one_image():
    def last_estimate(weight):
        settings = {"source.pairing": "same_image", "orthogonality.weight": weight, "compression.weight": 0}
        history = linksim.run(TOIB, BRIEF | settings | {"train.steps": 120, "symbols": 4}).history
        return sum([record.value for record in history if record.loss == "orthogonality"][-20:]) / 20

    assert last_estimate(0.1) < last_estimate(0) / 3


def test_transport_between_point_masses_with_empty_bins():
    source = torch.tensor([[0.0, 0.0]], requires_grad=True)
    points = torch.tensor([[0.0, 0.0], [0.6, 0.8], [5.0, 5.0]], requires_grad=True)
    weights = torch.tensor([0.0, 1.0, 0.0], requires_grad=True)
    cost = transport.exact_cost(source, points, weights)
    cost.backward()
    assert cost.item() == pytest.approx(1)
    torch.testing.assert_close(source.grad, torch.tensor([[-0.6, -0.8]]))
    assert points.grad.isfinite().all()
    assert weights.grad.isfinite().all()
    places = transport.projections(torch.view_as_complex(points.detach()))
    assert transport.line_cost(torch.eye(3)[0], weights, places).item() == pytest.approx(1, abs=0.005)


def test_transport_on_a_line_equals_scipys():
    places, (first, second) = torch.randn(9), torch.rand(2, 9).softmax(1)
    expected = stats.wasserstein_distance(places, places, first, second)
    assert transport.line_cost(first, second, places[None]) == pytest.approx(expected, rel=1e-5)
    sources = torch.randn(20)
    expected = stats.wasserstein_distance(sources, places, None, second)
    assert transport.exact_cost(sources[:, None], places[:, None], second) == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize(("alpha", "cost"), [(0, 30.25), (0.2, 24.19), (0.4, 18.14), (0.6, 12.09), (0.8, 6.05), (1, 0)])
def test_the_ot_costs_of_table_ii(alpha, cost):
    shaping = blocks.Wasserstein(blocks.VectorQuantizer(256), alpha, target="index")
    assert shaping.distance_to_target(torch.full((256,), 1 / 256)) == pytest.approx(cost, abs=0.015)


def test_the_default_target_favours_the_inner_points():
    link = linksim.run(WSDC, BRIEF | {"alpha": 0}).link
    radii, target = link["mod"].constellation.points.abs().square(), link["shaping"].hybrid
    # On a grid of unit steps, 4 wide, the deviation is 4/6 and the radii squared are 0.5, 2.5 and 4.5.
    torch.testing.assert_close(target, (-radii * 2.5 / (2 * (4 / 6) ** 2)).softmax(0))


def test_the_wasserstein_term_acts_on_features_codebook_and_weights():
    quantizer, features = blocks.VectorQuantizer(8), torch.randn(32, 2, 4, requires_grad=True)
    quantizer(features)
    shaping = blocks.Wasserstein(quantizer, target="index")
    shaping(features).value.backward()
    assert all(tensor.grad.any() for tensor in (features, quantizer.codebook, shaping.beta))


@pytest.mark.parametrize("target", ["constellation", "index"])
def test_measured_use_moves_toward_the_target_as_the_weight_grows(target):
    meter = {"blocks.gap": {"type": "target_distance", "of": "shaping"}, "rewire": ["vq -> gap"]}
    settings = BRIEF | meter | {"train.steps": 150, "alpha": 0, "dim": 8, "symbols": 4, "shaping.target": target}
    none, weak, strong = (linksim.run(WSDC, settings | {"shaping.weight": w}).value("gap") for w in (1e-9, 0.03, 0.3))
    assert strong < weak < none
    assert strong < none / 3


def test_a_constellation_target_needs_a_constellation():
    noiseless = {"mod": None, "channel": None, "demod": None, "ser": None, "rewire": ["vq -> lookup"]}
    assert "use target: index" in error_of(WSDC, noiseless | {"evaluate.sweep": {}})
