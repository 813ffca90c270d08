import math

import numpy as np
import pytest
import torch
from helpers import BRIEF, TOIB, UNCODED, UPLINK, WSDC, assert_near, error_of, uncoded
from scipy import special, stats

import linksim
from linksim import Channel, Signal, blocks
from linksim.simulator.protocol.registry import block_types, is_built_in

SIGNAL_CHANNELS = [
    name for name, each in block_types().items() if is_built_in(each) and issubclass(each, Channel) and name != "uplink"
]


def ones(frames, uses):
    return Signal(torch.ones(frames, uses, dtype=torch.complex64))


@pytest.mark.parametrize("flowgraph", [TOIB, WSDC])
@pytest.mark.parametrize("kind", SIGNAL_CHANNELS)
def test_one_override_swaps_a_channel_in_and_the_task_gradient_reaches_the_encoder(kind, flowgraph):
    link = linksim.run(flowgraph, BRIEF | {"channel": {"type": kind, "snr_db": "$snr_db"}}).link
    link.set_training(True)
    link.execute(link.trained, linksim.Batch(16), {})["task", 0][0].value.backward()
    assert all(each.grad.isfinite().all() and each.grad.any() for each in link["encoder"].head.parameters())


@pytest.mark.parametrize(("doppler", "uses"), [(0.01, 200), (0.2, 60)])
def test_doppler_fading_has_clarkes_autocorrelation(doppler, uses):
    gains = blocks.Doppler("noiseless", doppler)(ones(20_000, uses)).gain
    correlation = (gains * gains[:, :1].conj()).mean(0).numpy()
    assert correlation == pytest.approx(special.j0(2 * math.pi * doppler * np.arange(uses)), abs=0.025)
    assert gains.abs().pow(4).mean() == pytest.approx(2, rel=0.04)


@pytest.mark.parametrize("kind", [blocks.TDL, blocks.CDL])
@pytest.mark.parametrize("model", "ABCDE")
def test_multipath_has_unit_power_and_its_delay_spread(kind, model):
    """The mean square of the response's slope, less that of its mean delay, is (2 pi spread)^2."""
    gains = kind("noiseless", model, 60e-9, subcarriers=2, spacing=30e3)(ones(8000, 2)).gain.to(torch.complex128)
    power, slope = gains.abs().square().mean(), (gains[:, 1] - gains[:, 0]) / (2 * math.pi * 30e3)
    spread = (slope.abs().square().mean() / power - ((slope * gains[:, 0].conj()).mean().abs() / power) ** 2).sqrt()
    assert power == pytest.approx(1, abs=0.04)
    assert spread == pytest.approx(60e-9, rel=0.05)


def test_a_moving_tdl_has_the_doppler_of_its_speed():
    channel = blocks.TDL("noiseless", speed=100, subcarriers=1)
    gains, lags = channel(ones(3000, 20)).gain, np.arange(20) * (1 + 144 / 2048) / 30e3
    expected = special.j0(2 * math.pi * 100 * 3.5e9 / 299_792_458 * lags)
    assert (gains * gains[:, :1].conj()).mean(0).numpy() == pytest.approx(expected, abs=0.06)


@pytest.mark.parametrize("kind", [blocks.TDL, blocks.CDL])
@pytest.mark.parametrize("model", "DE")
def test_a_line_of_sight_has_any_phase_and_its_k_factor(kind, model):
    gains = kind("noiseless", model, 30e-9, subcarriers=1)(ones(4000, 1)).gain
    direct = {"D": 0.888, "E": 0.894}[model]  # From the tables of TR 38.901.
    assert gains.mean().abs() < 0.05
    assert gains.square().mean().abs() < 0.05
    assert gains.abs().pow(4).mean() == pytest.approx(2 - direct**2, rel=0.05)


def test_a_cdl_fades_as_fast_as_a_tdl_but_for_the_elevation_of_its_paths():
    def change(kind):
        gains = kind("noiseless", "C", speed=30, subcarriers=1)(ones(3000, 2)).gain
        return gains.diff().abs().square().mean()

    assert change(blocks.CDL) / change(blocks.TDL) == pytest.approx(0.92, abs=0.1)


def test_doppler_at_rest_is_rician():
    still, moving = (
        channel(ones(40_000, 2)).gain for channel in (blocks.Rician("noiseless", 3), blocks.Doppler("noiseless", 0, 3))
    )
    assert complex(moving.mean()) == pytest.approx(complex(still.mean()), abs=0.015)
    assert moving.abs().pow(4).mean() == pytest.approx(float(still.abs().pow(4).mean()), rel=0.04)


@pytest.mark.parametrize("kind", [blocks.TDL, blocks.CDL])
@pytest.mark.parametrize("model", "AD")
def test_multipath_has_the_correlation_that_it_states(kind, model):
    channel, places = kind("noiseless", model, 2e-6, 8, subcarriers=6, spacing=3e3, prefix=1), torch.arange(60)
    gains = channel(ones(2000, 60)).gain
    stated = channel.gain_statistics(60).correlation(places, places[2:3])
    assert (gains * gains[:, 2:3].conj()).mean(0).numpy() == pytest.approx(stated.numpy(), abs=0.08)


def assert_agrees(row, errors_per_frame):
    half = 1.96 * stats.sem(errors_per_frame)
    assert row.low <= errors_per_frame.mean() + half
    assert errors_per_frame.mean() - half <= row.high
    assert half < 0.1 * row.value


@pytest.mark.parametrize("kind", ["tdl", "cdl"])
def test_ofdm_agrees_with_sionna(kind):
    from sionna.phy import channel, config, mapping, mimo, ofdm

    config.seed, frames, variance = 1, 1500, torch.tensor(10**-1.4)
    grid = ofdm.ResourceGrid(2, 72, 30e3, cyclic_prefix_length=5)
    antenna = channel.tr38901.AntennaArray(1, 1, "single", "V", "omni", 3.5e9)
    arrays = (antenna, antenna, "downlink") if kind == "cdl" else ()
    model = getattr(channel.tr38901, kind.upper())("C", 300e-9, 3.5e9, *arrays)
    bits = mapping.BinarySource()([frames, 1, 1, 144 * 4])
    sent = ofdm.ResourceGridMapper(grid)(mapping.Mapper("qam", 4)(bits))
    heard, gains = channel.OFDMChannel(model, grid, return_channel=True)(sent, variance)
    streams = mimo.StreamManagement(np.ones((1, 1), int), 1)
    estimates, variances = ofdm.LMMSEEqualizer(grid, streams)(heard, gains, torch.tensor(0.0), variance)
    decided = mapping.Demapper("maxlog", "qam", 4, hard_out=True)(estimates, variances)
    ours = uncoded(
        14, 3000, symbols=144, channel={"type": kind, "model": "C", "delay_spread": 3e-7, "snr_db": "$snr_db"}
    )
    assert_agrees(ours.row("ber"), (decided != bits).flatten(1).float().mean(1).cpu().numpy())


@pytest.mark.parametrize(("tx", "rx"), [(2, 2), (4, 6)])
def test_mimo_agrees_with_sionna(tx, rx):
    from sionna.phy import channel, config, mapping, mimo

    config.seed, frames, variance = 1, 40_000, 10**-1.3 * tx  # Sionna gives each antenna power 1.
    bits = mapping.BinarySource()([frames, tx * 4])
    fading = channel.FlatFadingChannel(tx, rx, return_channel=True)
    heard, gains = fading(mapping.Mapper("qam", 4)(bits), variance)
    estimates = mimo.lmmse_equalizer(heard, gains, variance * torch.eye(rx).to(heard))
    decided = mapping.Demapper("maxlog", "qam", 4, hard_out=True)(*estimates)
    ours = uncoded(13, frames, symbols=2 * tx, channel={"type": "mimo", "tx": tx, "rx": rx, "snr_db": "$snr_db"})
    assert_agrees(ours.row("ber"), (decided != bits).float().mean(1).cpu().numpy())
    assert (ours.value("channel_uses"), ours.value("tx_power")) == (2, pytest.approx(1, abs=0.01))


@pytest.mark.parametrize("uses", [12, 11])
def test_mimo_reports_the_gain_and_variance_that_it_leaves(uses):
    sent = blocks.QAM(4)(torch.randint(4, (20_000, uses)))
    heard = blocks.MIMO(8, 3, 4, coherence=2)(sent)
    errors = (heard.samples - heard.gain * sent.samples).abs().square() / heard.noise_variance
    assert errors[:, :9].mean() == pytest.approx(1, abs=0.02)


def test_impairments_follow_their_definitions():
    phases = blocks.PhaseNoise("noiseless", 2)(ones(10_000, 50)).samples.angle()
    assert phases.var(0).numpy() == pytest.approx(np.arange(1, 51) * math.radians(2) ** 2, rel=0.06)
    turned = blocks.FrequencyOffset("noiseless", 0.01)(ones(1, 40)).samples[0].numpy()
    assert turned == pytest.approx(np.exp(0.02j * math.pi * np.arange(40)), abs=1e-6)
    clipped = blocks.Clipping("noiseless", 6.0206)(Signal(torch.tensor([[1j, 3j, -3 + 4j]]))).samples
    assert clipped[0].numpy() == pytest.approx([1j, 2j, -1.2 + 1.6j], abs=1e-4)


def test_clipping_an_ofdm_waveform_has_bussgangs_gain():
    sent = blocks.QAM(4)(torch.randint(4, (300, 1024)))
    heard = blocks.Clipping("noiseless", 0, subcarriers=256)(sent)
    expected = 1 - math.exp(-1) + math.sqrt(math.pi) / 2 * special.erfc(1)
    assert (heard.samples * sent.samples.conj()).mean().real == pytest.approx(expected, abs=0.003)


def test_papr():
    assert blocks.PAPR()(ones(1, 64)).values.item() == pytest.approx(0)
    assert blocks.PAPR(subcarriers=64)(ones(1, 64)).values.item() == pytest.approx(10 * math.log10(64), abs=1e-4)


@pytest.mark.parametrize(
    ("channel", "limit"),
    [
        ({"type": "tdl", "delay_spread": 1e-6}, "allows a delay_spread of up to"),
        ({"type": "cdl", "speed": 500}, "up to 128 m/s"),
        ({"type": "tdl", "model": "F"}, "'D' or 'E'"),
        ({"type": "mimo", "tx": 4}, "at most rx = 2"),
        ({"type": "doppler", "doppler": 2}, "0.5"),
    ],
    ids=str,
)
def test_check_refuses_what_a_channel_cannot_do(channel, limit):
    assert limit in error_of(UNCODED, {"channel": channel | {"snr_db": "$snr_db"}})


def with_pilots(every, method):
    return {
        "blocks.pilots": {"type": "pilots", "every": every},
        "blocks.estimator": {"type": "channel_estimator", "of": "pilots", "method": method},
        "rewire": ["mod -> pilots -> channel -> estimator -> demod"],
    }


@pytest.mark.parametrize("pilots", [1, 4])
def test_pilots_count_as_uses_and_cost_what_theory_says(pilots):
    """QPSK under an estimate that has correlation rho with the received sample (Proakis, appendix C)."""
    results = uncoded(
        10, 60_000, order=4, symbols=4, channel__type="rayleigh", **with_pilots(4 // pilots + 1, "average")
    )
    rho = 1 / math.sqrt(1.1 * (1 + 0.1 / pilots))
    assert_near(results.row("ber"), (1 - rho / math.sqrt(2 - rho**2)) / 2)
    assert (results.value("channel_uses"), results.value("tx_power")) == (4 + pilots, pytest.approx(1, abs=1e-5))


def test_pilots_follow_a_selective_channel_and_a_rotation():
    settings = {"symbols": 108, **with_pilots(4, "linear")}
    assert uncoded(60, 300, channel__type="tdl", **settings).value("ser") < 0.002
    rotating = {"type": "frequency_offset", "offset": 0.003, "snr_db": "$snr_db"}
    assert uncoded(60, 50, channel=rotating, **settings).value("ser") == 0
    assert uncoded(60, 50, channel=rotating).value("ser") > 0.5


def test_a_fade_without_a_pilot_is_refused():
    fast = {"channel.type": "rayleigh", "channel.coherence": 2}
    assert "a divisor of 2" in error_of(UNCODED, fast | with_pilots(8, "linear"))


def test_without_csi_qpsk_is_a_guess_under_rayleigh_and_unchanged_under_awgn():
    blind = {"order": 4, "blocks.blind": {"type": "no_csi"}, "rewire": ["channel, mod -> blind -> demod"]}
    assert uncoded(20, channel__type="rayleigh", **blind).value("ber") == pytest.approx(0.5, abs=0.03)
    assert uncoded(5, **blind).value("ber") == uncoded(5, order=4).value("ber")


def test_sic_meets_the_closed_form():
    """Two QPSK users over AWGN make 4-PAM on each axis, whose inner bit is natural, not Gray."""
    settings = {"channel.type": "awgn", "evaluate": {"sweep": {"snr_db": [10]}, "stop": {"trials": 2000}}}
    results = linksim.run("noma_sic", settings)
    far, near, tail = math.sqrt(8), math.sqrt(2), stats.norm.sf
    assert_near(results.row("ber", user=1), (tail(far + near) + tail(far - near)) / 2)
    wrong = tail(far - near) - tail(far + near) + tail(2 * far + near) - tail(2 * far - near)
    assert_near(results.row("ber", user=2), tail(near) + wrong / 2)


def test_an_uplink_gives_each_user_a_fade_and_adds_noise_once():
    results = linksim.run("noma_sic", UPLINK | {"evaluate": {"sweep": {"snr_db": [13]}, "stop": {"trials": 500}}})
    values = results.link.execute(results.link.evaluated, linksim.Batch(3000, "test"), {})
    heard, sent = values["air", 0][0], [values["mod", user][0].samples for user in range(2)]
    noise = heard[0].samples - heard[0].gain * sent[0] - heard[1].gain * sent[1]
    assert noise.abs().square().mean() == pytest.approx(2 / 100, rel=0.01)
    assert (heard[0].gain * heard[1].gain.conj()).mean().abs() < 0.02
    assert heard[1].gain.abs().square().mean() == pytest.approx(10**-1.2, rel=0.06)
    assert (results.value("channel_uses"), results.value("tx_power")) == (256, pytest.approx(2))


def test_sic_frees_the_weak_user_of_an_uplink():
    steady = UPLINK | {"channel": {"type": "awgn", "snr_db": "noiseless"}, "evaluate.sweep.snr_db": [40]}
    assert [row.value for row in linksim.run("noma_sic", steady | {"evaluate.stop.trials": 50}).select("ber")] == [0, 0]


def test_toib_trains_over_an_uplink():
    uplink = {name: UPLINK[name] for name in ("superpose", "channel", "blocks.air")}
    results = linksim.run(TOIB, BRIEF | uplink | {"rewire": ["mod -> channel -> air -> equalizer"]})
    assert results.value("channel_uses") == 32


OFDM = {
    "order": 4,
    "symbols": 288,
    "channel.type": "tdl",
    "blocks.amp": {"type": "clipping", "backoff_db": 0, "snr_db": "noiseless"},
    "blocks.papr": {"type": "papr"},
    "rewire": ["mod -> amp -> channel", "mod -> papr"],
}


def test_an_amplifier_and_its_meter_see_the_waveform_of_the_channel():
    results = uncoded(30, 500, **OFDM)
    assert results.rows == uncoded(30, 500, **OFDM, amp__subcarriers=72, papr__subcarriers=72).rows
    assert results.value("papr") == pytest.approx(8.4, abs=0.15)
    assert "channel has 72" in error_of(UNCODED, OFDM | {"amp.subcarriers": 64})
    swept = uncoded(30, 200, **OFDM, vars__width=72, channel__subcarriers="$width", evaluate__sweep__width=[1, 72])
    assert [row.value for row in swept.select("papr")] == pytest.approx([0, 8.4], abs=0.2)
