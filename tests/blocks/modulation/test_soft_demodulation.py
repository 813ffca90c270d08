import numpy as np
import pytest
import torch
from scipy.special import logsumexp

import linksim
from linksim import Index, Signal, blocks

MODULATORS = {
    "bpsk": lambda: blocks.PSK(2),
    "8psk": lambda: blocks.PSK(8),
    **{f"{order}qam": lambda order=order: blocks.QAM(order) for order in (4, 8, 16, 32, 256, 1024)},
    "own": lambda: blocks.CustomModulator([(0, 0), (1, 2), (-3, 1), (0.5, -1)]),
}


def by_definition(modulator, signal, join, priors=None):
    points = modulator.constellation.points.numpy().astype(complex)
    samples, gain = signal.samples.detach().numpy()[..., None], np.asarray(signal.gain)[..., None]
    scores = -(np.abs(samples - gain * points) ** 2) / np.asarray(signal.noise_variance)[..., None] + np.log(
        priors or [1] * len(points)
    )
    width = len(points).bit_length() - 1
    ones = (np.arange(len(points)) >> np.arange(width)[::-1, None]) & 1 == 1
    ratios = [join(scores[..., one], axis=-1) - join(scores[..., ~one], axis=-1) for one in ones]
    return np.stack(ratios, -1).reshape(len(samples), -1)


def received(modulator, channel, gradient=False):
    signal = channel(modulator(torch.randint(modulator.size, (33, 33))))
    signal.samples.requires_grad_(gradient)
    return signal


@pytest.mark.parametrize("gradient", [False, True])
@pytest.mark.parametrize("snr_db", [-30, 7, 25, 60])
@pytest.mark.parametrize("name", MODULATORS)
def test_llrs_follow_their_definition(name, snr_db, gradient):
    modulator = MODULATORS[name]()
    for channel in (blocks.AWGN(snr_db), blocks.Rayleigh(snr_db), blocks.Rayleigh(snr_db, coherence=1)):
        signal = received(modulator, channel, gradient)
        for method, join in (("exact", logsumexp), ("max_log", np.max)):
            ratios = blocks.SoftDemodulator(modulator, method)(signal).values.detach().numpy()
            expected = by_definition(modulator, signal, join)
            np.testing.assert_allclose(ratios, expected, 1e-4, 2e-5 + 2e-5 * 10 ** (snr_db / 10))


def test_priors_enter_the_llrs():
    modulator, priors = blocks.QAM(16), [0.25] + [0.05] * 15
    signal = received(modulator, blocks.Rayleigh(3))
    ratios = blocks.SoftDemodulator(modulator, priors=priors)(signal).values.numpy()
    assert ratios == pytest.approx(by_definition(modulator, signal, logsumexp, priors), abs=1e-4)


def test_qpsk_has_the_complex_noise_formula_and_stays_finite():
    modulator = blocks.QAM(4)
    sent = modulator(torch.tensor([[0b01]])).samples
    demodulator = blocks.SoftDemodulator(modulator)
    assert demodulator(Signal(sent, noise_variance=0.5)).values[0].tolist() == pytest.approx([-4, 4])
    for variance in (1e-10, 1e-40, 0.0):
        ratios = demodulator(Signal(sent, noise_variance=variance)).values[0]
        assert ratios.isfinite().all()
        assert ratios[0] < -1e6 < 1e6 < ratios[1]


def test_llrs_equal_sionnas():
    from sionna.phy.mapping import Demapper

    modulator = blocks.QAM(64)
    signal = received(modulator, blocks.AWGN(13))
    theirs = Demapper("app", "qam", 6, device="cpu")(signal.samples, torch.tensor(signal.noise_variance))
    torch.testing.assert_close(blocks.SoftDemodulator(modulator)(signal).values, theirs, rtol=1e-4, atol=1e-4)


def test_a_nan_sample_gives_nan_llrs():
    signal = Signal(torch.full((2, 40), complex("nan+nanj")), noise_variance=0.1)
    assert blocks.SoftDemodulator(blocks.QAM(16))(signal).values.isnan().all()


def test_own_points_are_scaled_to_unit_power_and_come_back():
    modulator = blocks.CustomModulator([(0, 0), (10, 0), (0, 30)])
    signal = modulator(Index(torch.tensor([[0, 1, 2]]), 3, uniform=True))
    assert signal.energy().item() == pytest.approx(3)
    assert blocks.Demodulator(modulator)(signal).values.tolist() == [[0, 1, 2]]


def test_a_constellation_learns_from_its_llrs():
    """Eight points on a line are a poor start, and training must find the plane."""
    flowgraph = {
        "blocks": {
            "source": {"type": "random_bits", "bits": 48},
            "pack": {"type": "bits_to_index", "of": "mod"},
            "mod": {"type": "constellation", "points": [[n - 3.5, 0.05 * (-1) ** n] for n in range(8)]},
            "channel": {"type": "awgn", "snr_db": 12},
            "demod": {"type": "soft_demodulator", "of": "mod"},
            "bits": {"type": "hard_decision"},
            "ber": {"type": "bit_error_rate"},
        },
        "connect": ["source -> pack -> mod -> channel -> demod -> bits", "source, bits -> ber"],
    }
    learning = {"mod.trainable": True, "blocks.loss": {"type": "binary_cross_entropy"}}
    learning |= {"rewire": ["demod, source -> loss"], "train": {"steps": 150, "lr": 0.05}}
    assert linksim.run(flowgraph, learning).value("ber") < 0.3 * linksim.run(flowgraph).value("ber")
