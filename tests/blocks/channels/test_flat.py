import math
import subprocess
import sys

import pytest
import torch
from scipy import stats

from linksim import LinkError, Signal
from linksim.blocks import AWGN, QAM, AnalogModulator, Equalizer, Rayleigh, Rician
from linksim.simulator.numerics import randomness


def ones(frames, uses):
    return torch.ones(frames, uses, dtype=torch.complex64)


@pytest.mark.parametrize(
    "make", [lambda: QAM(16)(torch.randint(16, (1000, 500))), lambda: AnalogModulator()(torch.randn(1000, 1000) * 7)]
)
@pytest.mark.parametrize("snr_db", [-30, 10, 100])
def test_measured_snr_is_the_stated_one(make, snr_db):
    sent = make()
    noise = AWGN(snr_db)(sent).samples - sent.samples
    measured = sent.samples.abs().square().mean() / noise.abs().square().mean()
    assert measured == pytest.approx(10 ** (snr_db / 10), rel=0.01)


def test_noise_is_circular_gaussian():
    noise = AWGN(-3)(0 * ones(1000, 1000)).samples.flatten() / math.sqrt(10**0.3 / 2)
    for axis in (noise.real, noise.imag, (noise.real + noise.imag) / math.sqrt(2)):
        assert stats.kstest(axis, "norm").pvalue > 1e-3
        assert (axis.abs() > 4).sum() == pytest.approx(2e6 * stats.norm.sf(4), abs=32)
    assert (noise[1:] * noise[:-1].conj()).mean().abs() < 0.01


def test_noise_reaches_past_the_tail_of_torch_randn(monkeypatch):
    monkeypatch.setattr(randomness, "random_words", lambda count, device: torch.full((count,), 0))
    assert AWGN(0)(0 * ones(1, 1)).samples.abs() * math.sqrt(2) == pytest.approx(math.sqrt(2 * 40 * math.log(2)))


def test_noise_is_box_muller_to_single_precision(monkeypatch):
    words = torch.randint(2**63 - 1, (100_000,)) >> torch.randint(40, (100_000,))
    monkeypatch.setattr(randomness, "random_words", lambda count, device: words)
    noise = AWGN(10)(0 * ones(1, len(words))).samples[0].to(torch.complex128)
    power = -0.1 * (((words >> 24 & 0xFF) + 256 * (words >> 33) + 0.5).double() / 2**39).log()
    torch.testing.assert_close(noise.abs().square(), power, rtol=2e-6, atol=2e-8)
    angle = (((words & 2**22 - 1).double() + 0.5) / 2**22 - 0.5) * math.pi / 2
    expected = torch.polar(power.sqrt() * (1 - 2 * (words >> 22 & 1)), angle)
    expected = torch.where(words >> 23 & 1 == 1, 1j * expected.conj(), expected)
    torch.testing.assert_close(noise, expected, rtol=2e-6, atol=2e-5)


def test_noise_ignores_the_samples_and_follows_the_budget():
    assert AWGN(10)(100 * ones(2, 3)).noise_variance == pytest.approx(0.1)
    assert AWGN(10)(Signal(ones(2, 3), power=4)).noise_variance == pytest.approx(0.4)


@pytest.mark.parametrize(("channel", "fourth_moment"), [(Rayleigh(10), 2), (Rician(10, 10 * math.log10(3)), 1.4375)])
def test_fading_has_unit_power_and_the_right_fourth_moment(channel, fourth_moment):
    power = channel(ones(400_000, 1)).gain.abs().square()
    assert power.mean() == pytest.approx(1, abs=0.01)
    assert power.square().mean() == pytest.approx(fourth_moment, abs=0.03)


def test_rayleigh_has_phase_and_deep_fades():
    gain = Rayleigh(10)(ones(400_000, 1)).gain
    assert gain.mean().abs() < 0.005
    assert gain.square().mean().abs() < 0.01
    assert (gain.abs().square() < 0.1).float().mean() == pytest.approx(0.09516, abs=0.002)


@pytest.mark.parametrize(("frames", "uses"), [(12, 12), (5, 12), (1, 12)])
@pytest.mark.parametrize(("coherence", "fades"), [(None, 1), (1, 12), (4, 3), (5, 3), (12, 1), (99, 1)])
def test_a_fade_lasts_its_coherence_within_one_frame(frames, uses, coherence, fades):
    received = Rayleigh(200, coherence)(ones(frames, uses))
    gain = received.gain.expand(frames, uses)
    torch.testing.assert_close(received.samples, gain)
    assert len(gain.real.unique()) == frames * fades
    starts = torch.arange(uses) // (coherence or uses) * (coherence or uses)
    assert torch.equal(gain, gain[:, starts])


def test_channels_in_a_row_add_up():
    received = Rayleigh(10)(AWGN(10)(ones(2000, 200)))
    error = (received.samples - received.gain).abs().square() / received.noise_variance
    assert error.mean() == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize("method", ["zf", "mmse"])
def test_equalisers_follow_their_formulas_and_report_what_remains(method):
    sent = QAM(4)(torch.randint(4, (2000, 200)))
    received = Rayleigh(5)(sent)
    h, variance = received.gain, 10**-0.5
    equalised = Equalizer(method)(received)
    weight = 1 / h if method == "zf" else h.conj() / (h.abs() ** 2 + variance)
    torch.testing.assert_close(equalised.samples, received.samples * weight, rtol=1e-4, atol=1e-5)
    error = (equalised.samples - equalised.gain * sent.samples).abs().square() / equalised.noise_variance
    assert error.mean() == pytest.approx(1, abs=0.01)


def test_a_channel_takes_one_kind_of_snr():
    for arguments in ({}, {"snr_db": 1, "ebno_db": 1}):
        with pytest.raises(LinkError, match="either snr_db or ebno_db"):
            AWGN(**arguments)
    with pytest.raises(LinkError, match="analog"):
        AWGN(ebno_db=3)(AnalogModulator()(torch.randn(2, 4)))


def test_importing_sionna_leaves_the_seed_alone():
    code = """
import torch
from linksim.blocks import Rayleigh
gains = []
for _ in range(2):
    torch.manual_seed(1)
    gains.append(Rayleigh(0)(torch.ones(2, 2) + 0j).samples)
assert torch.equal(*gains)
"""
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
