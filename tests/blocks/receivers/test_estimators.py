import dataclasses
import math

import numpy as np
import pytest
import torch
from helpers import UNCODED, error_of, uncoded
from scipy import special

import linksim
from linksim import Batch, Channel, GainStatistics, RunTime, Signal, blocks


def link_of(*channels, method="auto", every=4, symbols=108, snr_db=20, order=4, **more):
    """The last channel adds the noise."""
    row = {"source": {"type": "random_indices", "size": order, "symbols": symbols}, "mod": {"type": "qam"}, **more}
    row["pilots"] = {"type": "pilots", "every": every}
    row |= {f"channel{n}": spec | {"snr_db": "noiseless"} for n, spec in enumerate(channels[:-1])}
    row["channel"] = channels[-1] | {"snr_db": snr_db}
    row["estimator"] = {"type": "channel_estimator", "of": "pilots", "method": method}
    row["demod"] = {"type": "demodulator", "of": "mod"}
    flowgraph = {
        "blocks": row | {"ser": {"type": "symbol_error_rate"}},
        "connect": [" -> ".join(row), "source, demod -> ser"],
        "evaluate": {"stop": {"trials": 2}},
    }
    return linksim.run(flowgraph, device="cpu").link


def wires_of(link, frames):
    values = link.execute(link.evaluated, Batch(frames, "test", trial=0), {})
    return {name: outputs[0] for (name, _), outputs in values.items()}


def errors_over_stated(link, frames=1500, receiver="estimator"):
    """For each place in the frame."""
    wires = wires_of(link, frames)
    heard = wires[receiver]
    return ((heard.samples - heard.gain * wires["mod"].samples).abs().square() / heard.noise_variance).mean(0)


DOPPLER = {"type": "doppler", "doppler": 0.04}
TDL = {"type": "tdl", "model": "C", "delay_spread": 3e-7, "subcarriers": 48}
ROWS = {
    "awgn": [{"type": "awgn"}],
    "rayleigh": [{"type": "rayleigh", "coherence": 10}],
    "rician": [{"type": "rician", "coherence": 16}],
    "doppler": [DOPPLER],
    "doppler with a line of sight": [DOPPLER | {"k_db": 3}],
    "tdl": [TDL],
    "moving tdl": [TDL | {"model": "D", "speed": 100}],
    "moving cdl": [TDL | {"type": "cdl", "model": "E", "delay_spread": 1e-7, "speed": 100}],
    "phase noise": [{"type": "phase_noise", "step_deg": 4}],
    "offset": [{"type": "frequency_offset", "offset": -0.01}],
    "two fades": [{"type": "rician", "coherence": 24, "k_db": 12}, DOPPLER | {"k_db": 12}],
}


@pytest.mark.parametrize("method", ["lmmse", "linear", "average"])
@pytest.mark.parametrize("row", ROWS)
def test_each_symbols_variance_holds_all_of_its_error(row, method):
    """Where the gain is not Gaussian, its moments fix the error only over all frames."""
    wires = wires_of(link_of(*ROWS[row], method=method, snr_db=25), 1500)
    heard = wires["estimator"]
    errors = (heard.samples - heard.gain * wires["mod"].samples).abs().square()
    ratios = errors.mean(0) / heard.noise_variance.expand(errors.shape).mean(0)
    assert ratios.mean() == pytest.approx(1, abs=0.06)
    assert ratios.numpy() == pytest.approx(1, abs=0.2)


@pytest.mark.parametrize(
    "fault",
    [{"type": "phase_noise", "step_deg": 2}, {"type": "frequency_offset", "offset": 0.002}],
    ids=lambda fault: fault["type"],
)
def test_what_a_fault_leaks_between_subcarriers_is_counted(fault):
    assert errors_over_stated(link_of(fault, TDL, snr_db=50), 400).mean() == pytest.approx(1, abs=0.25)


def clipping(backoff_db):
    return {"type": "clipping", "backoff_db": backoff_db}


CLIPPED = {
    "a constant envelope below the limit": (4, [clipping(0.5)]),
    "a constant envelope above it": (4, [clipping(-3)]),
    "the corners of qam": (64, [clipping(3)]),
    "most of qam": (64, [clipping(-3)]),
    "before a fade": (16, [clipping(0), {"type": "rician", "coherence": 16}]),
    "ofdm": (4, [clipping(1), TDL]),
}


@pytest.mark.parametrize("method", ["lmmse", "linear", "average"])
@pytest.mark.parametrize("name", CLIPPED)
def test_clipping_counts_as_what_it_does_to_this_signal(name, method):
    order, row = CLIPPED[name]
    wires = wires_of(link_of(*row, method=method, order=order, snr_db=30), 400)
    heard = wires["estimator"]
    errors = (heard.samples - heard.gain * wires["mod"].samples).abs().square()
    assert errors.mean() / heard.noise_variance.mean() == pytest.approx(1, abs=0.07)


def test_lmmse_knows_that_clipping_lowers_qam_more_than_its_pilots():
    wires = wires_of(link_of(clipping(0), order=16, snr_db=30), 400)
    bussgang = (0.2 + 2 * 1 + math.sqrt(1.8)) / 4  # Its rings have the powers 0.2, 1, 1 and 1.8.
    assert wires["estimator"].gain.numpy() == pytest.approx(bussgang, abs=0.003)


@pytest.mark.parametrize("snr_db", [-5, 10, 40])
def test_lmmse_is_the_wiener_filter(snr_db):
    wires, noise = wires_of(link_of(DOPPLER, snr_db=snr_db), 5), 10 ** (-snr_db / 10)
    places = np.arange(144)
    pilots, data = places[::4], places[places % 4 > 0]
    covariance = special.j0(2 * math.pi * 0.04 * (places[:, None] - pilots))
    weights = covariance[data] @ np.linalg.inv(covariance[pilots] + noise * np.eye(36))
    heard = (wires["channel"].samples / wires["pilots"].samples)[:, pilots].numpy()
    assert wires["estimator"].gain.numpy() == pytest.approx(heard @ weights.T, abs=1e-4)
    expected = noise + 1 - (weights * covariance[data]).sum(1)
    assert wires["estimator"].noise_variance[0].numpy() == pytest.approx(expected, rel=1e-3)


def test_lmmse_joins_the_ofdm_symbols_of_a_still_channel():
    """With all delays near 0, the 36 pilots see one Rayleigh gain."""
    heard = wires_of(link_of(TDL | {"delay_spread": 1e-12}, snr_db=3), 2)["estimator"]
    noise = 10**-0.3
    assert heard.noise_variance.numpy() == pytest.approx(noise + noise / (36 + noise), rel=1e-4)


@pytest.mark.parametrize(
    "channel", [DOPPLER | {"doppler": 0.004}, {"type": "phase_noise"}, TDL | {"subcarriers": 601, "speed": 30}], ids=str
)
@pytest.mark.parametrize("method", ["lmmse", "average"])
def test_long_frames_are_estimated_in_windows(channel, method):
    link = link_of(channel, method=method, symbols=6000)
    assert errors_over_stated(link, 200).mean() == pytest.approx(1, abs=0.12)
    if method == "lmmse":
        assert wires_of(link, 2)["estimator"].noise_variance.mean() < 0.011


@pytest.mark.parametrize("method", ["lmmse", "linear", "average"])
def test_after_a_relay_that_amplifies_a_fade(method):
    before = {"first": {"type": "rayleigh", "snr_db": 5}, "relay": {"type": "normalize_power", "budget": 3}}
    link = link_of(DOPPLER, method=method, snr_db=5, **before)
    link["relay"].control.mean_power = 1 + 10**-0.5
    assert errors_over_stated(link).mean() == pytest.approx(1, abs=0.03)


@pytest.mark.parametrize("method", ["lmmse", "linear"])
def test_gradients_pass_the_estimate(method):
    link, scale = link_of(DOPPLER, method=method), torch.ones((), requires_grad=True)
    heard = wires_of(link, 3)["channel"]
    size = link["estimator"](dataclasses.replace(heard, samples=heard.samples * scale)).gain.abs().sum()
    size.backward()
    assert float(scale.grad) == pytest.approx(size.item(), rel=1e-4)


class Spinning(blocks.Rayleigh, type="spinning_rayleigh"):
    """Its parent's statistics are not its own."""

    def forward(self, signal: Signal) -> Signal:
        return super().forward(signal.faded((0.2j * torch.arange(signal.uses)).exp()))


class Tone(Channel, type="stated_tone"):
    def __init__(self, snr_db: float, turn: RunTime[float] = 0.7) -> None:
        super().__init__(snr_db)
        self.turn = turn

    def forward(self, signal: Signal) -> Signal:
        start = torch.randn(len(signal.samples), 1, dtype=torch.complex64)
        gains = start * (1j * self.turn * torch.arange(signal.uses)).exp()
        return signal.faded(gains).with_noise(self.noise_variance(signal))

    def gain_statistics(self, uses):
        return GainStatistics(lambda first, second: (1j * self.turn * (first - second).double()).exp())


@pytest.mark.parametrize("method", ["auto", "average"])
@pytest.mark.parametrize("symbols", [2, 108])
def test_without_statistics_it_claims_no_more_than_it_knows(method, symbols):
    link = link_of({"type": "spinning_rayleigh"}, method=method, symbols=symbols, snr_db=40)
    assert 0.02 < errors_over_stated(link).mean() < 1.05


def test_a_users_channel_can_state_its_statistics_and_change_them():
    link = link_of({"type": "stated_tone"})
    for link["channel"].turn in (0.7, -0.3):
        assert errors_over_stated(link).mean() == pytest.approx(1, abs=0.02)
        assert wires_of(link, 2)["estimator"].noise_variance.max() < 0.0104


def test_what_lmmse_cannot_estimate_is_refused():
    with pytest.raises(linksim.LinkError, match="channel has no gain_statistics"):
        link_of({"type": "spinning_rayleigh"}, method="lmmse")
    with pytest.raises(linksim.LinkError, match="a divisor of 2"):
        link_of({"type": "rayleigh", "coherence": 2}, every=8)


def test_coded_errors_fall_with_the_snr_and_lmmse_has_no_floor():
    settings = {
        "vars": {"order": 64, "k": 1080, "n": 1440, "snr_db": 0},
        "channel": TDL | {"subcarriers": 288, "snr_db": "$snr_db"},
        "blocks.pilots": {"type": "pilots", "every": 6},
        "blocks.estimator": {"type": "channel_estimator", "of": "pilots"},
        "rewire": ["mod -> pilots -> channel -> estimator -> demod"],
        "evaluate": {"sweep": {"snr_db": [30, 50, 120]}, "stop": {"trials": 400}},
    }
    best, linear = (
        [row.value for row in linksim.run("ldpc_qam", settings | more).select("bler")]
        for more in ({}, {"estimator.method": "linear"})
    )
    assert best[0] < 0.02
    assert best[1:] == [0, 0]
    assert 0 < max(linear[1:]) <= linear[0] < 0.13


BLIND = {"blocks.blind": {"type": "no_csi"}, "rewire": ["channel, mod -> blind -> demod"]}


@pytest.mark.parametrize("row", ["rayleigh", "rician", "tdl", "phase noise", "offset"])
def test_without_csi_the_unknown_gain_counts_as_noise(row):
    link = uncoded(30, 2, order=4, symbols=64, channel=ROWS[row][0] | {"snr_db": "$snr_db"}, **BLIND).link
    assert errors_over_stated(link, 3000, "blind").numpy() == pytest.approx(1, abs=0.12)


@pytest.mark.parametrize(("order", "backoff_db"), [(4, 0.1), (4, -3), (64, 3), (64, -3)])
def test_without_csi_clipping_counts_as_what_it_does(order, backoff_db):
    link = uncoded(30, 2, order=order, channel=clipping(backoff_db) | {"snr_db": "$snr_db"}, **BLIND).link
    assert errors_over_stated(link, 1000, "blind").mean() == pytest.approx(1, abs=0.03)


def test_without_csi_a_fade_that_states_nothing_is_taken_for_rayleigh():
    link = uncoded(30, 2, order=4, channel__type="spinning_rayleigh", **BLIND).link
    assert errors_over_stated(link, 3000, "blind").mean() == pytest.approx(1, abs=0.06)


def test_pilots_cannot_follow_a_fade_without_a_relay():
    late = {
        "channel": {"type": "rayleigh", "snr_db": "noiseless"},
        "blocks.pilots": {"type": "pilots"},
        "blocks.noise": {"type": "awgn", "snr_db": "$snr_db"},
        "blocks.estimator": {"type": "channel_estimator", "of": "pilots"},
        "rewire": ["channel -> pilots -> noise -> estimator -> demod"],
    }
    assert "pilots go before the channel" in error_of(UNCODED, late)
