"""Channel uses, power and payload come from the ledger, and wiring with two readings is refused."""

import dataclasses

import pytest
import torch
from helpers import BRIEF, TOIB, UNCODED, WSDC, assert_near, error_of, uncoded
from scipy import stats

import linksim
from linksim import LLR, Bits, Block, Features, Index, Signal


class Skew(Block, type="test_skew"):
    def forward(self, signal: Signal) -> Signal:
        return dataclasses.replace(signal, samples=signal.samples + 0.01 * signal.samples.conj())


class Bare(Block, type="test_bare_copy"):
    def forward(self, index: Index) -> Index:
        return Index(index.values, index.size, uniform=True)


class Add(Block, type="test_add"):
    def forward(self, first: Features, second: Features) -> Features:
        return first + second


class Weighted(Block, type="test_weighted"):
    def forward(self, signals: list[Signal]) -> list[Signal]:
        return [signal.scaled(user + 1.0) for user, signal in enumerate(signals)]


class FirstBit(Block, type="test_first_bit"):
    def forward(self, llr: LLR) -> Bits:
        return Bits((llr.values[:, :1] > 0).int(), uniform=True)


def through(**blocks):
    """The uncoded link with these blocks in a row before its channel."""
    return {f"blocks.{name}": spec for name, spec in blocks.items()} | {
        "rewire": [f"mod -> {' -> '.join(blocks)} -> channel"]
    }


QUIET, NOISY = {"snr_db": "noiseless"}, {"type": "awgn", "snr_db": 20}


def test_each_relay_has_its_own_uses_and_budget():
    relays = through(hop=NOISY | {"copies": 3}, relay={"type": "normalize_power", "budget": {"each": [2, 4, 5]}})
    results = uncoded(10, 100, order=4, **relays)
    assert results.value("channel_uses") == 4 * 256
    assert results.value("tx_power") == pytest.approx((1 + 2 + 4 + 5) / 4, rel=1e-5)


@pytest.mark.parametrize(
    "blocks",
    [
        {"amp": {"type": "clipping"} | QUIET, "again": {"type": "normalize_power"}},
        {"fade": {"type": "rayleigh"} | QUIET, "skew": {"type": "test_skew"}},
        {"turn": {"type": "phase_noise"} | QUIET, "skew": {"type": "test_skew"}},
    ],
    ids=lambda blocks: " ".join(blocks),
)
def test_an_impairment_is_no_hop(blocks):
    assert uncoded(10, 10, **through(**blocks)).value("channel_uses") == 256


def test_a_block_without_a_role_between_noisy_channels_is_refused():
    assert "could be a relay" in error_of(UNCODED, through(hop=NOISY, skew={"type": "test_skew"}))
    assert (
        uncoded(10, 10, **through(hop=NOISY, skew={"type": "test_skew"}, anew={"type": "transmit"})).value(
            "channel_uses"
        )
        == 512
    )


@pytest.mark.parametrize("before", [{"type": "mimo", "snr_db": 20}, {"type": "equalizer"}], ids=str)
def test_no_channel_follows_a_receiver(before):
    assert "has been through a receiver" in error_of(UNCODED, through(before=before))


def two_looks(*wires, **blocks):
    return {
        "blocks": blocks
        | {
            "source": {"type": "random_bits", "bits": 100},
            "pack": {"type": "bits_to_index", "of": "mod"},
            "mod": {"type": "psk", "order": 2},
            **{f"channel{n}": {"type": "awgn", "snr_db": 0} for n in (1, 2)},
            **{f"demod{n}": {"type": "soft_demodulator", "of": "mod"} for n in (1, 2)},
            "sum": {"type": "llr_sum"},
            "bits": {"type": "hard_decision"},
            "ber": {"type": "bit_error_rate"},
        },
        "connect": [
            "source -> pack -> mod",
            "channel1 -> demod1",
            "channel2 -> demod2",
            "demod1, demod2 -> sum -> bits",
            "source, bits -> ber",
            *wires,
        ],
        "evaluate": {"stop": {"trials": 2000}},
    }


def test_two_looks_at_one_signal_must_say_whether_they_are_antennas_or_slots():
    assert "sent once or several times" in error_of(two_looks("mod -> channel1, channel2"))
    antennas = linksim.run(two_looks("mod -> air -> channel1, channel2", air={"type": "broadcast"}))
    slots = linksim.run(two_looks("mod -> channel1", "mod -> again -> channel2", again={"type": "transmit"}))
    assert [results.value("channel_uses") for results in (antennas, slots)] == [100, 200]
    assert antennas.row("ber") == slots.row("ber")
    assert_near(slots.row("ber"), stats.norm.sf(2))


def test_feedback_is_counted_apart():
    feedback = {
        "blocks.soft": {"type": "soft_demodulator", "of": "mod"},
        "blocks.ack": {"type": "test_first_bit"},
        "blocks.back": {"type": "transmit", "direction": "feedback"},
        "blocks.pack": {"type": "bits_to_index", "size": 2},
        "blocks.bpsk": {"type": "psk"},
        "blocks.loud": {"type": "normalize_power", "budget": 3},
        "blocks.way_back": NOISY,
        "blocks.heard": {"type": "measured_power"},
        "rewire": ["channel -> soft -> ack -> back -> pack -> bpsk -> loud -> way_back -> heard"],
    }
    results = uncoded(10, 50, order=4, **feedback)
    found = [results.value(name) for name in ("channel_uses", "tx_power", "feedback_uses", "feedback_power")]
    assert found == pytest.approx([256, 1, 1, 3])


def test_signals_that_a_users_block_gives_each_user_are_each_counted():
    uplink = {
        "blocks.weigh": {"type": "test_weighted"},
        "channel.type": "uplink",
        "rewire": ["mod -> weigh -> channel"],
    }
    results = uncoded(10, 10, order=4, source__copies=2, **uplink)
    assert (results.value("channel_uses"), results.value("tx_power")) == (256, pytest.approx(5))


def test_no_block_can_drop_the_payload():
    relay = {
        "source.bits": 256,
        "code": {"type": "repetition", "rate": "1/4"},
        "mod": {"type": "psk", "order": 2},
        "blocks.hop": {"type": "awgn", "ebno_db": 60},
        "blocks.decide": {"type": "demodulator", "of": "mod"},
        "blocks.bare": {"type": "test_bare_copy"},
        "blocks.again": {"type": "psk"},
        "channel": {"type": "awgn", "ebno_db": 0},
        "demod.of": "again",
        "rewire": ["mod -> hop -> decide -> bare -> again -> channel"],
        "evaluate": {"stop": {"trials": 500}},
    }
    assert_near(linksim.run("ldpc_qam", relay).row("ber"), stats.norm.sf(2**0.5))


@pytest.mark.parametrize(
    ("flowgraph", "change"),
    [
        (WSDC, {"rewire": ["vq -> lookup"]}),
        (WSDC, {"lookup": None, "rewire": ["encoder -> decoder"]}),
        (TOIB, {"blocks.add": {"type": "test_add"}, "rewire": ["demod, encoder -> add -> decoder"]}),
    ],
    ids=["indices", "features", "mixed in"],
)
def test_what_goes_around_the_channel_is_refused(flowgraph, change):
    assert "side_information" in error_of(flowgraph, change)


def test_declared_side_information_and_a_reference_score_are_allowed():
    declared = {"blocks.genie": {"type": "side_information"}, "rewire": ["vq -> genie -> lookup"], "train.steps": 40}
    assert linksim.run(WSDC, BRIEF | declared | {"evaluate.sweep.snr_db": [-30]}).value("accuracy") > 0.7
    reference = {
        "blocks.clean": {"type": "demodulator", "of": "mod"},
        "blocks.without": {"type": "symbol_error_rate"},
        "rewire": ["mod -> clean", "source, clean -> without"],
    }
    assert uncoded(0, 10, **reference).value("without") == 0


def test_throughput_is_delivered_bits_over_uses():
    meters = {"blocks.rate": {"type": "throughput"}, "rewire": ["source, demod -> rate"]}
    assert_near(uncoded(10, 20_000, symbols=3, **meters).row("rate"), 4 * (1 - 0.22203) ** 3)


def test_show_lists_the_transmissions():
    text = linksim.show(UNCODED, through(hop=NOISY, relay={"type": "normalize_power"}))
    assert [line.split() for line in text.splitlines()[-4:-2]] == [
        [name, "forward", "256", "1024"] for name in ("mod", "relay")
    ]


def test_a_users_channel_that_builds_a_new_signal_keeps_the_modulators_scale():
    class Fresh(linksim.Channel, type="test_fresh"):
        def forward(self, signal: Signal) -> Signal:
            return Signal(signal.samples + 1e-3 * torch.randn_like(signal.samples), noise_variance=1e-6)

    assert linksim.run(WSDC, BRIEF | {"channel.type": "test_fresh", "train.steps": 20}).value("ser") == 0


def test_a_hop_at_capacity_is_counted_beside_another():
    row = {
        "source": {"type": "random_bits", "bits": 200},
        "ideal": {"type": "at_capacity", "snr_db": 20},
        "flips": {"type": "binary_symmetric", "probability": 0.1},
        "ber": {"type": "bit_error_rate"},
    }
    for wires in (
        ("source -> ideal -> flips", "source, flips.bits -> ber"),
        ("source -> flips", "flips.bits -> ideal", "source, ideal -> ber"),
    ):
        results = linksim.run({"blocks": row, "connect": list(wires), "evaluate": {"stop": {"trials": 5}}})
        assert results.value("channel_uses") == 200 + 31


class Twice(Block, type="test_twice"):
    def forward(self, signal: Signal) -> Signal:
        return Signal(signal.samples.repeat(1, 2))


def test_nothing_lengthens_a_transmission_on_its_way():
    change = through(fade={"type": "awgn"} | QUIET, twice={"type": "test_twice"})
    change |= {"demod": None, "ser": None, "ber": None, "blocks.heard": {"type": "measured_power"}}
    change["rewire"].append("channel -> heard")
    assert "gets a longer signal from twice" in error_of(UNCODED, change)


def test_a_broadcast_is_one_signal():
    changed = two_looks(
        "mod -> air -> channel1", "air -> skew -> channel2", air={"type": "broadcast"}, skew={"type": "test_skew"}
    )
    assert "Move it before air" in error_of(changed)


def test_hardware_beside_the_channel_is_no_way_to_the_receiver():
    leak = two_looks("mod -> air -> channel1, channel2", air={"type": "broadcast"})
    leak["blocks"]["channel2"] = {"type": "clipping"} | QUIET
    assert "side_information" in error_of(leak)


def test_feedback_cannot_carry_the_message_forward():
    leak = two_looks("mod -> channel1", "mod -> back -> channel2", back={"type": "transmit", "direction": "feedback"})
    assert "never reached the receiver" in error_of(leak)


def test_a_slot_for_a_superposition_is_one_for_all_users():
    again = {"blocks.slot": {"type": "transmit"}, "rewire": ["superpose -> slot -> channel"]}
    plain, slotted = (linksim.run("noma_sic", {"evaluate": {"stop": {"trials": 5}}} | more) for more in ({}, again))
    assert slotted.value("channel_uses") == plain.value("channel_uses") == 256


def test_an_input_that_numpy_overwrites_is_noticed():
    class Halving(Block, type="test_numpy_in_place"):
        def forward(self, signal: Signal) -> Signal:
            signal.samples.numpy()[:] *= 0.5
            return signal

    assert "in place" in error_of(UNCODED, through(halve={"type": "test_numpy_in_place"}))
