import math

import numpy as np
import pytest
import torch

from linksim import Index, LinkError, Signal
from linksim.blocks import AWGN, PSK, QAM, Demodulator

SCHEMES = [(QAM, 2**bits) for bits in range(2, 13)] + [(PSK, 2**bits) for bits in range(1, 7)]
every_scheme = pytest.mark.parametrize(("scheme", "order"), SCHEMES)


def all_points(modulator):
    return modulator(torch.arange(modulator.size)[None]).samples[0]


@every_scheme
def test_every_symbol_goes_there_and_back_at_unit_power(scheme, order):
    modulator = scheme(order)
    points = all_points(modulator)
    assert points.abs().square().mean() == pytest.approx(1, abs=1e-5)
    assert Demodulator(modulator)(points[None]).values[0].tolist() == list(range(order))


@every_scheme
def test_nearest_points_differ_in_one_bit(scheme, order):
    points = all_points(scheme(order)).numpy()
    distances = abs(points[:, None] - points) + 9 * np.eye(order)
    first, second = np.nonzero(distances < distances.min() * 1.001)
    assert set(first) == set(range(order))
    assert set(np.bitwise_count(first ^ second)) == {1}


@every_scheme
def test_decisions_equal_a_search_of_all_points(scheme, order):
    modulator = scheme(order)
    samples = torch.randn(7, 300, dtype=torch.complex64) * 1.5
    gain = torch.randn(7, 1, dtype=torch.complex64)
    distances = (samples[..., None].cdouble() - gain[..., None] * all_points(modulator)).abs()
    decided = Demodulator(modulator)(Signal(samples, gain)).values
    assert (distances.gather(2, decided[..., None])[..., 0] - distances.amin(2)).max() < 1e-5


def test_16qam_has_the_3gpp_labels():
    expected = torch.tensor([[1 + 1j, 1 + 3j, 3 + 1j, -3 - 3j]]) / math.sqrt(10)
    torch.testing.assert_close(QAM(16)(torch.tensor([[0, 1, 2, 15]])).samples, expected)


@pytest.mark.parametrize("bits", [2, 4, 6, 8, 10, 12])
def test_square_qam_equals_sionna(bits):
    from sionna.phy.mapping import qam

    np.testing.assert_allclose(all_points(QAM(2**bits)), qam(bits), atol=1e-6)


def test_odd_bit_counts_give_a_rectangle():
    points = all_points(QAM(32))
    assert (len(points.real.unique()), len(points.imag.unique())) == (8, 4)


@pytest.mark.parametrize("training", [True, False])
def test_only_corner_points_in_use_still_give_unit_power(training):
    modulator = QAM(16).train(training)
    corners = Index(torch.tensor([3, 7, 11, 15])[torch.randint(4, (50, 8))], 16)
    modulator.calibrate([[corners]])
    signal = modulator(corners)
    assert signal.samples.abs().square().mean() == pytest.approx(1, abs=1e-5)
    assert torch.equal(Demodulator(modulator)(AWGN(40)(signal)).values, corners.values)


def test_a_calibrated_scale_does_not_follow_the_batch():
    modulator = QAM(16).eval()
    modulator.calibrate([[Index(torch.zeros(4, 4, dtype=torch.int64), 16)]])
    assert modulator(Index(torch.tensor([[15]]), 16)).samples.abs().square().item() == pytest.approx(9)


def test_posterior_is_bayes_rule():
    modulator = QAM(8)
    signal = Signal(torch.randn(3, 5, dtype=torch.complex64), torch.randn(3, 1, dtype=torch.complex64), 0.3)
    expected = (
        -((signal.samples[..., None] - signal.gain[..., None] * all_points(modulator)).abs() ** 2) / 0.3
    ).softmax(2)
    torch.testing.assert_close(Demodulator(modulator, posterior=True)(signal).soft, expected, atol=1e-5, rtol=1e-4)


def test_posterior_is_finite_without_noise():
    modulator = QAM(64)
    index = torch.arange(64)[None]
    torch.testing.assert_close(Demodulator(modulator, posterior=True)(modulator(index)).soft[0], torch.eye(64))


@pytest.mark.parametrize(("scheme", "order"), [(QAM, 2), (QAM, 12), (QAM, 8192), (PSK, 128), (PSK, 0), (QAM, True)])
def test_other_orders_are_refused(scheme, order):
    with pytest.raises(LinkError, match=f"not {order}"):
        scheme(order)


@pytest.mark.parametrize("index", [-1, 16])
def test_indices_outside_the_alphabet_are_refused(index):
    with pytest.raises(LinkError, match="from 0 to 15"):
        QAM(16)(torch.tensor([[index]]))
