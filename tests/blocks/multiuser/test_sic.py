import math

import pytest
import torch
from helpers import error_of

import linksim
from linksim import Batch

CODED = {
    "order": 4,
    "source.copies": 2,
    "blocks.sum": {"type": "superposition", "shares": [0.8, 0.2]},
    "blocks.sic": {"type": "sic", "of": "sum"},
    "rewire": ["mod -> sum -> channel -> sic -> demod"],
}
SHORT = CODED | {"k": 96, "n": 288}


def run(settings, snr_db, frames):
    return linksim.run("ldpc_qam", settings | {"snr_db": snr_db, "evaluate": {"stop": {"trials": frames}}})


def wires_of(results, frames):
    return results.link.execute(results.link.evaluated, Batch(frames, "test", trial=0), {})


def test_the_weak_user_fares_as_if_it_were_alone():
    alone = run({"order": 4}, 8.5 + 10 * math.log10(0.2), 2000).value("bler")
    assert run(CODED, 8.5, 2000).value("bler", user=2) == pytest.approx(alone, abs=0.015)
    assert 0.005 < alone < 0.05
    assert run(CODED | {"sic.method": "slice"}, 8.5, 100).value("bler", user=2) > 0.5


def rewired(*wires, **settings):
    return {key.replace("__", "."): value for key, value in settings.items()} | {"rewire": [*CODED["rewire"], *wires]}


UPLINK = {
    "channel": {"type": "rayleigh", "snr_db": "noiseless"},
    "blocks.sum": {"type": "uplink", "snr_db": "$snr_db"},
    "rewire": ["mod -> channel -> sum -> sic -> demod"],
}
THREE = {"source.copies": 3, "sum.shares": [0.7, 0.22, 0.08]}
LINKS = {
    "polar": {"code.type": "polar", "n": 256},
    "convolutional": {"code.type": "convolutional"},
    "several codewords": {"source.bits": 250},
    "rates of their own": {"source.bits": {"each": [96, 64]}, "code.k": {"each": ["$k", 64]}},
    "three users": THREE,
    "fading": {"channel.type": "rician"},
    "uplink": UPLINK,
    "uplink of three": UPLINK | {"source.copies": 3},
    "interleaver and crc": rewired(
        "source -> crc -> code -> mix -> pack",
        "demod -> unmix -> decoder -> check",
        "source, check -> ber",
        "source, check -> bler",
        blocks__crc={"type": "crc"},
        blocks__check={"type": "crc_check", "of": "crc"},
        blocks__mix={"type": "interleaver"},
        blocks__unmix={"type": "deinterleaver", "of": "mix"},
    ),
    "two codes": rewired(
        "code -> inner -> pack",
        "demod -> undo -> decoder",
        blocks__inner={"type": "repetition", "rate": 1},
        blocks__undo={"type": "channel_decoder", "of": "inner"},
    ),
    "estimator and equaliser": {
        "channel": {"type": "rician", "snr_db": "$snr_db"},
        "blocks.pilots": {"type": "pilots"},
        "blocks.estimator": {"type": "channel_estimator", "of": "pilots"},
        "blocks.equalizer": {"type": "equalizer"},
        "rewire": ["mod -> sum -> pilots -> channel -> estimator -> equalizer -> sic -> demod"],
    },
}


@pytest.mark.parametrize("name", LINKS)
def test_decoding_cancels_whole_frames_where_slicing_cannot(name):
    def cancelled_frames(method):
        """Of those in which the last user's receiver cancels all others: the share in which it does so exactly."""
        settings = SHORT | {"blocks.sic": {"type": "sic", "of": "sum", "method": method}} | LINKS[name]
        results = run(settings, 12 if "three" in name else 9, 2)
        values = wires_of(results, 120)
        before, after = results.link.by_key["sic", 0].taps[-1].read(values), values["sic", 0][0][-1]
        gains = before.header.mix.gains[:-1]
        others = sum(before.gain * gain * values["mod", user][0].samples for user, gain in enumerate(gains))
        weakest = ~torch.stack([gain.any(1) for gain in after.header.mix.gains[:-1]]).any(0)
        return ((before.samples - after.samples - others).abs().amax(1) < 1e-4)[weakest].float().mean()

    assert cancelled_frames("auto") > cancelled_frames("slice") + 0.3


@pytest.mark.parametrize(
    ("settings", "snr_db"),
    [
        ({}, 9),
        ({}, 40),
        ({"sic.method": "slice"}, 40),
        ({"sic.method": "slice"}, 12),
        ({"n": 108}, 9),
        (THREE | {"n": 108}, 20),
        (THREE | {"sic.method": "slice", "sum.shares": [0.6, 0.3, 0.1]}, 25),
        (UPLINK | {"source.copies": 3, "sic.method": "slice"}, 25),
        ({"order": 16, "code.type": "convolutional", "sum.shares": [0.6, 0.4]}, 20),
        ({"order": 64, "sic.method": "slice", "sum.shares": [0.985, 0.015]}, 33),
        ({"order": 64, "sic.method": "slice", "sum.shares": [0.985, 0.015]}, 50),
    ],
    ids=str,
)
def test_the_variance_holds_what_wrong_decisions_leave(settings, snr_db):
    values = wires_of(run(SHORT | settings, snr_db, 2), 300)
    heard = values["sic", 0][0][-1]
    errors = (heard.samples - heard.gain * values["mod", heard.header.mix.user][0].samples).abs().square()
    is_rough = "n" in settings or "order" in settings  # Decodings fail, or the points are too many to sum over.
    assert errors.mean() / heard.noise_variance.mean() == pytest.approx(1, abs=0.1 if is_rough else 0.03)


@pytest.mark.parametrize("method", ["lmmse", "linear", "average"])
def test_the_error_of_an_estimate_stays_after_cancelling(method):
    fading = {
        "estimator.method": method,
        "channel": {"type": "doppler", "doppler": 0.001, "k_db": 10, "snr_db": "$snr_db"},
    }
    values = wires_of(run(SHORT | LINKS["estimator and equaliser"] | fading, 15, 2), 300)
    heard = values["sic", 0][0][1]
    errors = (heard.samples - heard.gain * values["mod", 1][0].samples).abs().square()
    assert (errors / heard.noise_variance).mean() == pytest.approx(1, abs=0.05)


@pytest.mark.parametrize("method", ["decode", "slice"])
@pytest.mark.parametrize(
    "channel",
    [
        {"type": "doppler", "doppler": 0.2, "k_db": 23},
        {"type": "frequency_offset", "offset": 2e-4},
        {"type": "clipping", "backoff_db": 1},
    ],
    ids=lambda channel: channel["type"],
)
def test_without_csi_the_cancelled_users_share_of_the_error_stays(channel, method):
    blind = {
        "blocks.sic": {"type": "sic", "of": "sum", "method": method},
        "blocks.blind": {"type": "no_csi"},
        "channel": channel | {"snr_db": "$snr_db"},
        "rewire": ["mod -> sum -> channel", "channel, sum -> blind -> sic -> demod"],
    }
    values = wires_of(run(SHORT | blind, 25, 2), 200)
    for user, heard in enumerate(values["sic", 0][0]):
        errors = (heard.samples - heard.gain * values["mod", user][0].samples).abs().square()
        assert errors.mean() / heard.noise_variance.mean() == pytest.approx(1, abs=0.04 if user else 0.12)


def test_decoding_needs_a_code():
    assert "user 1 needs a code" in error_of("noma_sic", {"sic.method": "decode"})


def test_it_follows_a_code_that_is_swept():
    swept = {"vars.rounds": 20, "code.iterations": "$rounds"}
    sweep = {"evaluate": {"sweep": {"snr_db": [7], "rounds": [1, 20]}, "stop": {"trials": 200}}}
    together = linksim.run("ldpc_qam", SHORT | swept | sweep).select("ber", user=2)
    assert [row.value for row in together] == [
        run(SHORT | {"code.iterations": rounds}, 7, 200).value("ber", user=2) for rounds in (1, 20)
    ]
