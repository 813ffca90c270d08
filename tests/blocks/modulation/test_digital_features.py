"""Features as constellation points, and the best decision among several users."""

import itertools

import numpy as np
import pytest
import torch
from helpers import BRIEF, TOIB, UNCODED, WSDC, assert_near, error_of, uncoded
from scipy import stats

import linksim
from linksim import Index, blocks


def test_features_go_out_as_the_nearest_points_and_get_a_gradient():
    features, modulator = torch.randn(50, 9, 2, requires_grad=True), blocks.QAM()
    signal, analog = modulator(features), blocks.AnalogModulator()(features)
    points = modulator.constellation.points
    nearest = points[(analog.samples.detach()[..., None] - points).abs().argmin(2)]
    torch.testing.assert_close(signal.samples.detach(), nearest / nearest.abs().square().mean().sqrt())
    assert torch.autograd.grad(signal.samples.real.sum(), features)[0].all()


def test_a_modulator_reads_its_order_from_the_wire():
    assert uncoded(10, 50, order=64, mod={"type": "qam"}).rows == uncoded(10, 50, order=64).rows
    settings = BRIEF | {"order": 8}
    assert linksim.run(WSDC, settings | {"mod": {"type": "qam"}}).rows == linksim.run(WSDC, settings).rows
    assert "power of two" in error_of(UNCODED, {"order": 12, "mod": {"type": "psk"}})
    assert "Give it an order" in error_of("ldpc_qam", {"mod": {"type": "qam"}})


@pytest.mark.parametrize(
    "modulators",
    [
        lambda: [blocks.QAM(16), blocks.QAM(8), blocks.QAM(4)],
        lambda: [blocks.PSK(8), blocks.QAM(4)],
        lambda: [blocks.CustomModulator([(0, 1), (2, 0), (-1, -1)]), blocks.PSK(2)],
    ],
)
@pytest.mark.parametrize("uplink", [False, True])
def test_the_joint_decision_is_that_of_a_search_over_all_users_points(modulators, uplink):
    modulators = modulators()
    signals = [each(Index(torch.randint(each.size, (40, 10)), each.size, uniform=True)) for each in modulators]
    if uplink:
        heard = blocks.Uplink(12)([blocks.Rayleigh("noiseless")(signal) for signal in signals])
        gains, variance = [signal.gain for signal in heard], len(signals) * 10**-1.2
    else:
        shares = [0.6, 0.3, 0.1] if len(signals) == 3 else [0.7, 0.3]
        heard = [blocks.AWGN(12)(signal) for signal in blocks.Superposition(shares)(signals)]
        gains, variance = [signal.gain for signal in heard], 10**-1.2
    for user, (modulator, signal) in enumerate(zip(modulators, heard, strict=True)):
        likelihoods = torch.zeros(40, 10, modulator.size, dtype=torch.float64)
        for labels in itertools.product(*(range(each.size) for each in modulators)):
            total = sum(
                gain * each.constellation.points[label]
                for gain, each, label in zip(gains, modulators, labels, strict=True)
            )
            likelihoods[..., labels[user]] += ((signal.samples - total).abs().square().double() / -variance).exp()
        decided = blocks.Demodulator(modulator, others="points")(blocks.Equalizer()(signal)).values
        assert (decided != likelihoods.argmax(2)).sum() <= 1


def best_qpsk_ser(snr_db, own, other):
    """Each axis holds four levels. The best decision loses whatever is under the smaller of the two densities."""
    places, step = np.linspace(-8, 8, 160_001, retstep=True)
    densities = [
        sum(
            stats.norm.pdf(places, (sign * own**0.5 + second * other**0.5) / 2**0.5, (10 ** (-snr_db / 10) / 2) ** 0.5)
            for second in (1, -1)
        )
        for sign in (1, -1)
    ]
    return 1 - (1 - np.minimum(*densities).sum() * step / 4) ** 2


def test_digital_toib_has_the_ser_of_its_constellations():
    qpsk = {"mod": {"type": "qam", "order": 4}, "superpose.shares": [0.85, 0.15], "channel.type": "awgn"}
    results = linksim.run(TOIB, qpsk | {"evaluate.sweep.snr_db": [0, 5, 10, 30]})
    for user, shares in ((1, (0.85, 0.15)), (2, (0.15, 0.85))):
        for snr_db in (0, 5, 10):
            assert results.value("ser", snr_db=snr_db, user=user) == pytest.approx(
                best_qpsk_ser(snr_db, *shares), rel=0.04
            )
        assert results.value("ser", snr_db=30, user=user) < 1e-3


def test_equal_shares_leave_the_sums_that_two_pairs_make():
    """Of QPSK's 16 pairs, the best decision gets one right for each of the 9 sums."""
    shared = {"blocks.sum": {"type": "superposition"}, "rewire": ["mod -> sum -> channel"], "demod.others": "points"}
    assert_near(uncoded(40, 200, order=4, source__copies=2, **shared).row("ser", user=1), 7 / 16)


@pytest.mark.parametrize(
    "change",
    [
        {"mod": {"type": "psk", "order": 4}},
        {"mod": {"type": "qam", "order": 1024, "trainable": True}, "symbols": 2},
        {"mod": {"type": "constellation", "points": [[0, 1], [1, 0], [-1, -1]]}},
        {"mod.type": "qam", "users": 7, "symbols": 4},
        {"mod.type": "psk", "users": 1},
        *({"mod.type": "qam", "channel.type": kind} for kind in ("tdl", "mimo", "doppler", "phase_noise")),
    ],
    ids=str,
)
def test_any_constellation_users_and_channel(change):
    results = linksim.run(TOIB, BRIEF | change | {"evaluate.sweep.snr_db": [-20, 30]})
    low, high = (results.select("ser", snr_db=snr_db) for snr_db in (-20, 30))
    assert len(low) == change.get("users", 2)
    assert all(first.value > second.value for first, second in zip(low, high, strict=True))
    assert results.value("tx_power", snr_db=30) == pytest.approx(1, abs=1e-4)


def test_the_analog_link_has_no_ser():
    assert "ser" not in {row.metric for row in linksim.run(TOIB, BRIEF).rows}
