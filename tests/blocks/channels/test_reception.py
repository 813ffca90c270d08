"""What radios do to a recording is undone, and the noise stays."""

import re

import numpy as np
import pytest

from linksim import LinkError
from linksim.blocks.channels.reception import Reception
from linksim.blocks.channels.sigmf_files import Recording

COUNT, LEAD = 12_000, 200
LEVELS = np.array([-3, -1, 1, 3]) / 10**0.5


def qam(seed=0, count=COUNT):
    return np.random.default_rng(seed).choice(LEVELS, 2 * count).view(complex)


def noise(count, variance, seed=1):
    return np.random.default_rng(seed).normal(0, (variance / 2) ** 0.5, 2 * count).view(complex)


def received(heard, sent, retuned=(), frame=None):
    return Reception(Recording(heard.astype(np.complex64), list(retuned)), sent.astype(np.complex64), "heard", frame)


def through(sent, variance, fault=lambda heard: heard):
    heard = np.pad(sent, LEAD)
    return received(fault((0.3 - 0.1j) * (heard + noise(len(heard), variance))), sent)


def ramp(heard):
    return np.linspace(0, 1, len(heard))


def turned(heard, frequency):
    return heard * np.exp(2j * np.pi * frequency * np.arange(len(heard)))


FAULTS = {
    "none": (lambda heard: heard, []),
    "dc": (lambda heard: heard + 5 - 2j, ["DC offset of 5-2j"]),
    "mirror": (np.conj, ["mirrored"]),
    "slow turn": (lambda heard: turned(heard, 3e-5), ["frequency offset"]),
    "fast turn": (lambda heard: turned(heard, -0.21), ["frequency offset of -0.21"]),
    "gain": (lambda heard: heard * (1 + ramp(heard)), ["drifting gain"]),
    "insertion": (lambda heard: np.insert(heard, 5000, np.zeros(77)), ["77 samples inserted at sample 5,000"]),
    "long pause": (lambda heard: np.insert(heard, 5000, np.zeros(30_000)), ["30,000 samples inserted"]),
    "all": (
        lambda heard: (turned(np.insert(heard, 700, np.zeros(9)), 0.01) + 0.2).conj(),
        ["mirrored", "DC offset", "frequency offset of 0.01", "9 samples inserted"],
    ),
}


@pytest.mark.parametrize("variance", [0.001, 0.1])
@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_is_undone_and_named_and_the_noise_is_left(name, variance):
    fault, named = FAULTS[name]
    reception, added = through(sent := qam(), variance, fault), noise(COUNT + 2 * LEAD, variance)[LEAD:-LEAD]
    assert 0.99 < reception.variance / np.mean(np.abs(added) ** 2) < (1.05 if name == "gain" else 1.01)
    assert np.mean(np.abs(reception.samples - sent - added) ** 2) < 0.05 * variance
    assert len(reception.corrections) == len(named)
    assert all(words in text for words, text in zip(named, reception.corrections, strict=True))
    assert (reception.start, reception.flaws) == (LEAD, [])


def test_the_closest_tracking_takes_no_noise_away():
    wander = np.exp(1j * np.random.default_rng(2).normal(0, 0.025, COUNT + 2 * LEAD).cumsum())
    reception = through(sent := qam(), 0.1, lambda heard: heard * wander)
    assert "followed over 32 symbols" in reception.corrections[-1]
    added = noise(COUNT + 2 * LEAD, 0.1)[LEAD:-LEAD]
    # A gain that had seen its own sample would keep 31/32 of the noise along the symbol.
    assert np.vdot(added, reception.samples - sent).real / np.vdot(added, added).real > 0.99
    assert 0.1 < reception.variance < 0.112


@pytest.mark.parametrize("frequency", [0, 2e-4])
def test_a_signal_far_below_the_noise_is_found(frequency):
    reception = through(qam(), 10, lambda heard: turned(heard, frequency))
    assert (reception.start, reception.variances, reception.flaws) == (LEAD, None, [])
    assert reception.variance == pytest.approx(10, rel=0.1)


def alike_frames():
    """As a learned link sends: a mean, a pattern that all frames share, and ten classes."""
    classes = noise(160, 0.4, 3).reshape(10, 16)[np.random.default_rng(4).integers(10, size=COUNT // 16)]
    return (0.5 + noise(16, 0.3, 5) + classes).ravel() + noise(COUNT, 0.05, 6)


@pytest.mark.parametrize("sent", [qam(), alike_frames(), qam().real + 0j], ids=["qam", "learned", "real"])
def test_only_the_symbols_that_were_lost_are_lost(sent):
    gone = np.r_[1000:1001, 3000:3064, 3500:4524, 9000:9016]
    reception = through(sent, 0.001, lambda heard: np.delete(turned(heard, 1e-3) + 0.1, LEAD + gone))
    assert reception.lost.sum() == len(gone)
    assert len(np.setdiff1d(gone, np.flatnonzero(reception.lost))) <= 4  # A neighbour may be the same symbol.
    assert reception.variance == pytest.approx(0.001, rel=0.05)
    assert "1,105 symbols were lost" in reception.flaws[0]


def test_a_slip_that_is_soon_taken_back_is_followed():
    reception = through(qam(), 0.01, lambda heard: np.delete(np.insert(heard, 6400, 0), 6000))
    assert reception.lost.sum() == 1
    assert reception.variance == pytest.approx(0.01, rel=0.03)


def test_where_the_place_is_not_found_again_is_said():
    reception = through(qam(), 0.001, lambda heard: np.delete(heard, LEAD + COUNT - 32))
    assert re.fullmatch(r".* or out of place: 11,9[56]\d to 11,999", *reception.flaws)


@pytest.mark.parametrize(("skipped", "passes"), [(0, 3), (9, 1.2), (7000, 1.01), (5000, 4)])
def test_a_loop_may_be_joined_anywhere(skipped, passes):
    heard = np.tile(sent := qam(), 5)[skipped:][: int(passes * COUNT)]
    reception = received(turned(heard + noise(len(heard), 0.01), 1e-4), sent)
    assert not reception.lost.any()
    assert reception.variance == pytest.approx(0.01, rel=0.03)


@pytest.mark.parametrize("variance", [0.1, 0.3, 2])
@pytest.mark.parametrize("joined", [0, 3000])
def test_of_a_loop_the_first_pass_with_a_start_counts_and_not_the_best(variance, joined):
    sent = qam()
    passes = [np.pad(sent + noise(COUNT, level), 50) for level in (0.01, variance, 0.05, 0.01)]
    heard = np.concatenate([passes[0][COUNT + 100 - joined :], *passes[1:]])
    assert received(heard, sent).variance == pytest.approx(variance, rel=0.04)


@pytest.mark.parametrize("gone", [np.s_[2000:3000], np.s_[5000:7000], np.s_[11_000:]])
def test_a_later_pass_does_not_make_up_for_lost_symbols(gone):
    sent = qam()
    heard = np.r_[np.delete(sent, gone), sent]
    assert received(heard + noise(len(heard), 0.01), sent).lost.sum() == len(sent[gone])


def test_a_later_pass_does_not_make_up_for_a_jammed_end():
    heard = np.tile(sent := qam(), 2) + noise(2 * COUNT, 0.01)
    heard[9000:COUNT] += noise(3000, 4, 2)
    assert received(heard, sent).variance == pytest.approx(1, rel=0.15)


def in_bursts(sent, frame, gap, variance):
    heard = np.pad(sent.reshape(-1, frame), [(0, 0), (0, gap)]).ravel()
    return turned(heard + noise(len(heard), variance), 1e-3)


@pytest.mark.parametrize(
    ("frame", "gap", "variance"), [(256, 1, 0.01), (256, 16, 0.01), (256, 40, 0.15), (128, 8, 0.01)]
)
def test_gaps_between_frames_are_skipped(frame, gap, variance):
    sent = qam(count=25_600)
    reception = received(in_bursts(sent, frame, gap, variance), sent, frame=frame)
    assert not reception.lost.any()
    assert reception.variance == pytest.approx(variance, rel=0.04)


def test_frequent_slips_without_a_lead_in_are_followed():
    heard = np.delete(sent := qam(count=25_600), np.arange(300, 25_600, 300))
    reception = received(heard + noise(len(heard), 0.01), sent)
    assert reception.lost.sum() == 85
    assert reception.variance == pytest.approx(0.01, rel=0.04)


def test_a_stretch_of_gaps_too_close_to_follow_is_refused():
    sent = qam()
    heard = np.r_[in_bursts(sent[:6000], 6000, 0, 0.01), in_bursts(sent[6000:6400], 40, 3, 0.01), sent[6400:]]
    with pytest.raises(LinkError, match=r"out of place at sample 6,[0-4]"):
        received(heard, sent)


@pytest.mark.parametrize("gone", [7, 64])
def test_a_loss_among_frames_that_hardly_differ_is_refused(gone):
    sent = np.tile(noise(16, 1, 5), 364) + noise(16 * 364, 1e-3, 6)
    heard = np.pad(sent, LEAD) + noise(len(sent) + 2 * LEAD, 0.03)
    assert received(heard, sent, frame=16).variance == pytest.approx(0.03, rel=0.04)
    with pytest.raises(LinkError, match="too alike"):
        received(np.delete(heard, np.s_[3000 : 3000 + gone]), sent, frame=16)


def test_gaps_after_short_frames_that_share_a_pattern_are_refused():
    sent = np.tile(noise(16, 0.65, 5), 364) + noise(16 * 364, 0.35, 6)
    with pytest.raises(LinkError, match="8 idle samples after each frame of 16"):
        received(in_bursts(sent, 16, 8, 0.1), sent, frame=16)


def test_a_fade_per_frame_is_followed_and_a_faster_one_is_refused():
    sent, fades, added = qam(), noise(COUNT // 200, 1, 3).repeat(200), noise(COUNT, 0.003)
    reception = received(turned(fades * sent + added, 2e-3), sent, frame=200)
    assert reception.variance == pytest.approx(np.mean(np.abs(added / fades) ** 2), rel=0.05)
    assert np.median(reception.variances * np.abs(fades) ** 2) == pytest.approx(0.003, rel=0.05)
    assert reception.corrections == [
        "a frequency offset of 0.002 turns per symbol",
        "a gain that is new in every frame",
    ]
    with pytest.raises(LinkError, match="gain changes too fast"):
        received(fades * sent + added, sent, frame=600)


def test_a_fade_keeps_its_noise_and_the_receiver_is_told():
    sent, fade = qam(), 1 - 0.8 * np.exp(-(((np.arange(COUNT) - 6000) / 1500) ** 2))
    reception = received(fade * sent + noise(COUNT, 0.004), sent)
    assert not reception.lost.any()
    for part in (slice(0, 2000), slice(5500, 6500)):
        assert reception.variances[part].mean() == pytest.approx(np.mean(0.004 / fade[part] ** 2), rel=0.12)


def test_each_tuning_has_its_own_frequency():
    heard = (sent := qam()) + noise(COUNT, 0.01)
    reception = received(np.r_[turned(heard[:5000], 0.02), turned(heard[5000:], -0.1)], sent, [5000])
    assert reception.variance == pytest.approx(0.01, rel=0.03)
