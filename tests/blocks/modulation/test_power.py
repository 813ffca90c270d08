import pytest
import torch
from helpers import BRIEF, TOIB, UNCODED, WSDC, assert_near, uncoded
from scipy import stats

import linksim
from linksim import LinkError, Signal
from linksim.blocks import AnalogDemodulator, AnalogModulator, NormalizePower, Superposition, TimeSharing


def power(signal):
    return signal.samples.abs().square().mean().item()


def random_signal():
    return AnalogModulator()(torch.randn(500, 64))


@pytest.mark.parametrize(("shape", "uses"), [((64,), 32), ((32, 2), 32), ((3, 7), 11), ((1,), 1)])
def test_two_real_features_make_one_use_and_come_back(shape, uses):
    features, modulator = torch.randn(5, *shape), AnalogModulator()
    signal = modulator(features)
    assert signal.uses == uses
    scale = (uses / features.flatten(1).square().sum(1)).sqrt().view(-1, *[1] * len(shape))
    torch.testing.assert_close(AnalogDemodulator(modulator)(signal), features * scale)


@pytest.mark.parametrize("per", ["average", "example"])
@pytest.mark.parametrize("correlation", [-0.9, 0, 1])
def test_superposed_users_keep_the_budget_even_if_correlated(per, correlation):
    first, other = random_signal(), random_signal()
    second = Signal(correlation * first.samples + (1 - correlation**2) ** 0.5 * other.samples)
    block = Superposition(budget=3, per=per).eval()
    block([first, second])
    if block.needs_power_scale():
        block.scale_power([[[first, second]]])
    assert [power(each) for each in block([first, second])] == pytest.approx([3, 3], rel=1e-4)


def test_each_user_has_its_share_and_the_rest_as_noise():
    signals = [random_signal() for _ in range(3)]
    for share, sent, received in zip(
        [0.5, 0.3, 0.2], signals, Superposition([0.5, 0.3, 0.2], budget=2)(signals), strict=True
    ):
        assert received.gain**2 == pytest.approx(2 * share, rel=0.02)
        assert power(Signal(received.samples - received.gain * sent.samples)) == pytest.approx(
            received.noise_variance.item(), rel=0.02
        )


def test_shares_must_fit():
    with pytest.raises(LinkError, match="add up to 1, not 1.1"):  # noqa: RUF043
        Superposition([0.8, 0.3])
    with pytest.raises(LinkError, match="2 values for 3 users"):
        Superposition([0.8, 0.2])([random_signal()] * 3)


def test_a_scale_per_example_is_not_handed_to_the_receiver():
    signal = NormalizePower(per="example")(torch.randn(9, 4, dtype=torch.complex64) * torch.rand(9, 1))
    torch.testing.assert_close(signal.energy(), torch.full((9,), 4.0))
    assert signal.gain == 1


def test_a_budget_leaves_the_snr_as_stated():
    extra = {"blocks.scale": {"type": "normalize_power", "budget": 5}, "rewire": ["mod -> scale -> channel"]}
    results = uncoded(10, **extra)
    assert_near(results.row("ser"), 0.22203)
    assert results.value("tx_power") == pytest.approx(5, rel=0.005)


def test_a_strong_digital_user_is_decoded_at_its_share_with_its_own_snr():
    shares = {"type": "superposition", "shares": [0.9, 0.1]}
    results = uncoded(
        0, order=2, mod__type="psk", source__copies=2, channel__snr_db={"each": [3, "$snr_db"]},
        **{"blocks.mix": shares, "rewire": ["mod -> mix -> channel"]},
    )  # fmt: skip
    deviation = (10**-0.3 / 2) ** 0.5
    expected = sum(stats.norm.sf((0.9**0.5 + sign * 0.1**0.5) / deviation) for sign in (1, -1)) / 2
    assert_near(results.row("ber", user=1), expected)
    assert results.value("channel_uses") == 256


@pytest.mark.parametrize(("flowgraph", "uses", "tolerance"), [(TOIB, 32, 1e-5), (WSDC, 16, 1e-5)])
def test_power_is_1_with_the_encoders_weights_times_100(flowgraph, uses, tolerance, monkeypatch):
    build = linksim.blocks.Encoder.build

    def inflated(encoder, inputs):
        build(encoder, inputs)
        encoder.head[-1].weight.data *= 100

    monkeypatch.setattr(linksim.blocks.Encoder, "build", inflated)
    results = linksim.run(flowgraph, BRIEF)
    assert results.value("tx_power") == pytest.approx(1, abs=tolerance)
    assert results.value("channel_uses") == uses


def test_separate_links_add_their_uses_and_a_second_hop_of_the_medium_does_not():
    assert uncoded(10, 10, source__copies=3).value("channel_uses") == 3 * 256
    extra = {"blocks.more": {"type": "awgn", "snr_db": 20}, "rewire": ["channel -> more -> demod"]}
    results = uncoded(0, 100, order=4, **extra)
    assert (results.value("channel_uses"), results.value("tx_power")) == pytest.approx((256, 1))


def test_meters_on_a_wire():
    meters = {"blocks.heard": {"type": "measured_power"}, "blocks.uses": {"type": "channel_uses"}}
    results = linksim.run(UNCODED, meters | {"rewire": ["channel -> heard, uses"], "evaluate.sweep.snr_db": 0})
    assert_near(results.row("heard"), 2)
    assert results.value("uses") == 256


@pytest.mark.parametrize("users", [2, 3])
def test_time_sharing_gives_each_user_a_slot_at_full_power(users):
    signals = [random_signal() for _ in range(users)]
    received = TimeSharing(per="example")(signals)
    assert torch.stack([each.gain for each in received]).sum(0).tolist() == [1] * 32
    for sent, each in zip(signals, received, strict=True):
        part = sent.samples[:, each.gain > 0]
        assert part.shape[1] in (32 // users, 32 // users + 1)
        torch.testing.assert_close(each.samples[:, each.gain > 0], part / part.abs().square().mean(1, True).sqrt())


def test_learned_shares_move_and_keep_the_budget():
    settings = {"channel": {"type": "awgn", "snr_db": {"each": [-8, 15]}}, "evaluate.sweep": {}, "symbols": 4}
    link = linksim.run(TOIB, BRIEF | settings | {"superpose.trainable": True, "train.steps": 100}).link
    assert link["superpose"].shares.sum().item() == pytest.approx(1)
    assert abs(link["superpose"].shares[0] - 0.5) > 0.01
