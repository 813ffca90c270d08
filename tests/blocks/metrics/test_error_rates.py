"""Simulated error rates against textbook formulas and two other libraries."""

import math

import numpy as np
import pytest
import torch
from helpers import assert_near, uncoded
from scipy import integrate, stats

from linksim import Index
from linksim.blocks import AWGN, PSK, QAM, Demodulator
from linksim.blocks.metrics import theory

FADING = {"awgn": math.inf, "rayleigh": 0, "rician": 10**0.6}


def channel(kind):
    return {"type": kind, "snr_db": "$snr_db"} | ({} if kind == "awgn" else {"coherence": 1})


@pytest.mark.parametrize(
    ("order", "snr_db", "kind", "metric", "expected"),
    [
        (16, 10, "awgn", "ser", 0.22203),
        (16, 10, "awgn", "ber", 0.05899),
        (4, 10, "rayleigh", "ber", 0.04356),
        (16, 20, "rayleigh", "ser", 0.0599),
    ],
)
def test_known_values(order, snr_db, kind, metric, expected):
    assert_near(uncoded(snr_db, order=order, channel=channel(kind)).row(metric), expected)
    exact = theory.error_rates(QAM(order).constellation, 10 ** (snr_db / 10), FADING[kind])
    assert getattr(exact, metric) == pytest.approx(expected, rel=2e-4)


def test_eb_n0_is_its_own_parameter():
    assert_near(uncoded(4, order=4, channel={"type": "awgn", "ebno_db": "$snr_db"}).row("ber"), 0.012501)


@pytest.mark.parametrize("batch", [1, 7, 16, 5000])
def test_the_batch_size_does_not_change_a_faded_error_rate(batch):
    results = uncoded(20, 3000, symbols=16, evaluate__batch=batch, channel=channel("rayleigh"))
    assert_near(results.row("ser"), 0.0599)
    assert results.row("ser").trials == 3000


def test_block_fading_has_the_same_mean():
    assert_near(uncoded(10, 60_000, order=4, symbols=16, channel__type="rayleigh").row("ber"), 0.04356)


@pytest.mark.parametrize("kind", FADING)
@pytest.mark.parametrize(
    ("scheme", "order", "snr_db"),
    [
        ("qam", 4, 5),
        ("qam", 8, 9),
        ("qam", 32, -30),
        ("qam", 256, 24),
        ("qam", 2048, 30),
        ("qam", 4096, 36),
        ("psk", 2, 3),
        ("psk", 8, -5),
        ("psk", 64, 27),
    ],
)
def test_simulation_meets_the_closed_form(kind, scheme, order, snr_db):
    results = uncoded(snr_db, 1000, order=order, mod__type=scheme, channel=channel(kind))
    exact = theory.error_rates(results.link["mod"].constellation, 10 ** (snr_db / 10), FADING[kind])
    assert_near(results.row("ser"), exact.ser)
    assert_near(results.row("ber"), exact.ber)


@pytest.mark.parametrize("k_factor", [0, 3, 100, math.inf])
@pytest.mark.parametrize(("order", "snr"), [(4, 0.01), (16, 10), (64, 1000)])
def test_the_closed_form_is_the_textbook_formula_averaged_over_the_fading(order, snr, k_factor):
    def awgn(power):
        per_axis = 2 * (1 - order**-0.5) * stats.norm.sf(math.sqrt(3 * snr * power / (order - 1)))
        return per_axis * (2 - per_axis)

    expected = awgn(1)
    if k_factor < math.inf:
        gain = stats.rice(math.sqrt(2 * k_factor), scale=math.sqrt(0.5 / (k_factor + 1)))
        expected = integrate.quad(lambda h: awgn(h**2) * gain.pdf(h), 0, 6, points=[0.1, 0.5, 1], epsabs=0)[0]
    assert theory.error_rates(QAM(order).constellation, snr, k_factor).ser == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("modulator", [QAM(32), PSK(8)])
def test_the_closed_form_holds_for_uneven_use(modulator):
    usage = torch.rand(modulator.size).pow(6)
    sent = Index(usage.multinomial(10**6, replacement=True).view(1000, -1), modulator.size)
    modulator.eval().calibrate([[sent]])
    received = Demodulator(modulator)(AWGN(8)(modulator(sent))).values
    exact = theory.error_rates(modulator.constellation, 10**0.8, usage=modulator.usage.numpy())
    wrong_bits = np.bitwise_count((sent.values ^ received).numpy())
    assert (wrong_bits > 0).mean() == pytest.approx(exact.ser, rel=0.01)
    assert wrong_bits.mean() / math.log2(modulator.size) == pytest.approx(exact.ber, rel=0.01)


def test_no_errors_at_100_db():
    assert uncoded(100, 100, order=4096).value("ser") == 0


@pytest.mark.parametrize("kind", FADING)
@pytest.mark.parametrize(("order", "snr_db"), [(4, 5), (64, 17)])
def test_agrees_with_sionna(kind, order, snr_db):
    from sionna import phy

    phy.config.seed = 1
    width, count, variance, cpu = order.bit_length() - 1, 300_000, 10 ** (-snr_db / 10), {"device": "cpu"}
    bits = phy.mapping.BinarySource(**cpu)([count, width])
    scatter = 1 / (1 + FADING[kind])
    h = math.sqrt(1 - scatter) + math.sqrt(scatter) * phy.channel.GenerateFlatFadingChannel(1, 1, **cpu)(count)[:, 0]
    received = phy.channel.AWGN(**cpu)(h * phy.mapping.Mapper("qam", width, **cpu)(bits), variance)
    decided = phy.mapping.Demapper("maxlog", "qam", width, hard_out=True, **cpu)(received / h, variance / h.abs() ** 2)
    ours = uncoded(snr_db, order=order, channel=channel(kind))
    assert ours.value("ber") == pytest.approx((bits != decided).float().mean().item(), rel=0.03)
    assert ours.value("ser") == pytest.approx((bits != decided).any(1).float().mean().item(), rel=0.03)


@pytest.mark.parametrize("kind", FADING)
@pytest.mark.parametrize(("scheme", "order", "snr_db"), [("qam", 16, 10), ("psk", 8, 9)])
def test_agrees_with_commpy(kind, scheme, order, snr_db):
    from commpy.channels import SISOFlatChannel
    from commpy.modulation import PSKModem, QAMModem

    np.random.seed(1)
    modem = (QAMModem if scheme == "qam" else PSKModem)(order)
    scatter = 1 / (1 + FADING[kind])
    line_of_sight = complex(math.sqrt(1 - scatter))
    medium = SISOFlatChannel(fading_param=(line_of_sight, 1 - abs(line_of_sight) ** 2))
    medium.set_SNR_dB(snr_db, Es=modem.Es)
    bits = np.random.randint(2, size=(60_000, modem.num_bits_symbol))
    received = medium.propagate(modem.modulate(bits.ravel())) / medium.channel_gains
    wrong = modem.demodulate(received, "hard").reshape(bits.shape) != bits
    ours = uncoded(snr_db, order=order, mod__type=scheme, channel=channel(kind))
    assert ours.value("ber") == pytest.approx(wrong.mean(), rel=0.04)
    assert ours.value("ser") == pytest.approx(wrong.any(1).mean(), rel=0.04)


def test_block_errors_follow_from_symbol_errors():
    extra = {"blocks.bler": {"type": "block_error_rate"}, "rewire": ["source, demod -> bler"]}
    assert_near(uncoded(10, 20_000, symbols=3, **extra).row("bler"), 1 - (1 - 0.22203) ** 3)
