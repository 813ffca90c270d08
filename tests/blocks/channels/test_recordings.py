import runpy
import subprocess
from pathlib import Path

import numpy as np
import pytest
import sigmf
from helpers import ROOT, UNCODED, assert_near

import linksim

SENT = "out/sent.sigmf-data"


def has_gnu_radio():
    python = Path("/usr/bin/python3")
    return python.exists() and not subprocess.run([python, "-c", "import gnuradio.gr"], capture_output=True).returncode


@pytest.mark.skipif(not has_gnu_radio(), reason="needs GNU Radio")
def test_a_trip_through_gnu_radio_gives_the_accuracy_of_the_simulated_channel():
    example = runpy.run_path(str(ROOT / "examples/gnu_radio/round_trip.py"))
    for metric in ("accuracy", "ser"):
        ours, theirs = (example[name].row(metric) for name in ("simulated", "measured"))
        assert abs(ours.value - theirs.value) < 0.7 * (ours.high - ours.low)
    assert example["measured"].value("accuracy") > 0.85
    assert example["measured"].value("channel.noise") == pytest.approx(10**-0.4, rel=0.05)


@pytest.fixture
def sent():
    settings = {"evaluate": {"stop": {"trials": 300}, "batch": 128}, "blocks.sent": {"type": "sigmf_sink"}}
    linksim.run(UNCODED, settings | {"rewire": ["mod -> sent"]}, out="out")
    recording = sigmf.fromfile(SENT)
    recording.validate()
    return recording.read_samples()


def hear(samples, trials=300, seed=0, datatype="cf32_le"):
    samples.tofile("heard.sigmf-data")
    Path("heard.sigmf-meta").write_text(sigmf.SigMFFile(global_info={"core:datatype": datatype}).dumps())
    channel = {"type": "sigmf_source", "path": "heard.sigmf-meta", "sent": SENT}
    return linksim.run(UNCODED, {"channel": channel, "evaluate": {"stop": {"trials": trials}, "batch": 128}}, seed=seed)


def test_a_recording_is_aligned_and_scaled(sent):
    assert len(sent) == 300 * 256
    heard = np.pad(sent, (77, 5)) + np.random.default_rng(0).normal(0, 0.05**0.5, 2 * (len(sent) + 82)).view(complex)
    assert_near(hear((heard * 0.01j).astype(np.complex64)).row("ser"), 0.22203)
    assert_near(hear((heard * 4000).view(float).astype("<i2"), datatype="ci16_le").row("ser"), 0.22203)


@pytest.mark.parametrize(("bits", "datatype", "dtype"), [(8, "cu8", "u1"), (12, "cu16_le", "<u2")])
def test_a_cheap_radio_gives_the_error_rate_and_the_variance_of_theory(sent, bits, datatype, dtype):
    heard = np.tile(sent, 2)[40_000:130_000]
    heard = heard + np.random.default_rng(0).normal(0, 0.05**0.5, 2 * len(heard)).view(complex)
    heard = (heard * np.exp(0.02j * np.arange(len(heard))) * np.linspace(0.3, 0.4, len(heard)) + 0.05).conj()
    results = hear(((heard.view(float) + 1) * 2 ** (bits - 1)).round().astype(dtype), datatype=datatype)
    assert_near(results.row("ser"), 0.22203)
    assert results.value("channel.noise") == pytest.approx(0.1, rel=0.015)
    summary = results.link["channel"].summary()
    for words in ("noise variance 0.1", "mirrored", "DC offset", "offset of 0.00318", "drifting gain", "2 passes"):
        assert words in summary


def test_lost_symbols_count_as_erased_and_the_run_says_so(sent):
    with pytest.warns(linksim.events.CautionWarning, match="256 symbols were lost"):
        results = hear(np.delete(sent, np.s_[50_000:50_256]))
    assert results.value("channel.lost") == pytest.approx(1 / 300)
    assert results.value("ser") == pytest.approx(15 / 16 / 300, rel=0.07)
    assert results.value("channel.noise") < 1e-9


@pytest.mark.parametrize(
    ("change", "options", "words"),
    [
        (lambda sent: sent[:-9], {}, "lacks 9 samples at its end"),
        (lambda sent: sent[::-1].copy(), {}, "cannot be found"),
        (lambda sent: sent, {"trials": 301}, "holds 300 frames"),
        (lambda sent: sent, {"seed": 1}, "does not send what was recorded"),
    ],
)
def test_a_recording_that_does_not_fit_is_refused(sent, change, options, words):
    with pytest.raises(linksim.LinkError, match=words):
        hear(change(sent), **options)


def test_the_frame_length_travels_with_the_recording(sent):
    turns = np.exp(2j * np.pi * np.random.default_rng(0).random(300)).repeat(256)
    assert hear((sent * turns).astype(np.complex64)).value("channel.noise") < 1e-9


def test_an_estimator_is_refused_with_the_reason(sent):
    blocks = {
        "channel": {"type": "sigmf_source", "path": SENT, "sent": SENT},
        "blocks.pilots": {"type": "pilots"},
        "blocks.est": {"type": "channel_estimator", "of": "pilots"},
    }
    with pytest.raises(linksim.LinkError, match=r"est cannot follow a recording.* already corrected"):
        linksim.run(UNCODED, blocks | {"rewire": ["mod -> pilots -> channel -> est -> demod"]})
