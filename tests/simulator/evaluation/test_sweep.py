import numpy as np
import pytest
import torch
from helpers import BRIEF, TOIB, UNCODED, WSDC, assert_near, error_of, uncoded

import linksim
from linksim import Block, Channel, Features, Signal, blocks

SEEN = {}  # Outside the block, which may keep no state. Both users count.


class Spy(Block, type="test_spy"):
    def forward(self, features: Features) -> Features:
        if len(features) not in (3, 12):  # The checks' batches.
            SEEN[self.training] += len(features)
        return features


class Poison(Channel, type="test_poison"):
    def forward(self, signal: Signal) -> Signal:
        return signal.scaled(float("nan") if len(signal.samples) > 12 else 1.0)


def spied(wires, **overrides):
    SEEN.update({True: 0, False: 0})
    given = {key.replace("__", "."): value for key, value in overrides.items()}
    return linksim.run(TOIB, BRIEF | {"blocks.spy": {"type": "test_spy"}, "rewire": [wires]} | given)


def test_the_encoder_runs_once_for_all_points_and_passes():
    results = spied("encoder -> spy -> mod", evaluate__sweep__snr_db=[0, 5, 10], evaluate__stop__trials=2000)
    assert SEEN[False] == 2 * 364
    assert {row.trials for row in results.rows} == {6 * 364}


def test_a_sampling_encoder_runs_in_every_pass():
    spied("encoder -> spy -> mod", encoder__sample=True, evaluate__stop__trials=700)
    assert SEEN[False] == 2 * 2 * 364


def test_channel_draws_repeat_only_what_follows_the_channel():
    spied("encoder -> spy -> mod", train__draws=4)
    assert SEEN[True] == 2 * 3 * 128
    spied("demod -> spy -> decoder", train__draws=4)
    assert SEEN[True] == 2 * 4 * 3 * 128


def test_epochs_replace_steps():
    spied("encoder -> spy -> mod", train__epochs=1)
    assert SEEN[True] == 2 * 9 * 128


@pytest.mark.parametrize("values", [{"from": 0, "to": 12}, [0, 12]])
def test_training_over_a_range_of_snrs(values, monkeypatch):
    seen = []
    monkeypatch.setattr(
        blocks.AWGN, "noise_variance", lambda self, signal: seen.append((self.training, self.snr_db)) or 0.1
    )
    link = linksim.run(
        WSDC, BRIEF | {"snr_db": 50, "train.steps": 20, "train.draws": 2, "train.vary.snr_db": values}
    ).link
    drawn = [snr for training, snr in seen if training][-40:]
    assert 0 <= min(drawn) < 2 < 10 < max(drawn) <= 12
    assert len(set(drawn)) == (2 if isinstance(values, list) else 40)
    assert (link["channel"].snr_db, seen[-1]) == (50, (False, 10))


def test_only_what_can_change_may_vary_in_training():
    assert "shapes what vq learns" in error_of(WSDC, {"train.vary.order": [4, 16]})
    coherence = {"vars.span": 4, "channel.coherence": "$span", "train.vary.span": {"from": 1, "to": 16}}
    assert "integer" in error_of(TOIB, coherence)


def test_a_variable_that_only_a_loss_reads_cannot_be_swept():
    overrides = {"vars.beta": 0.1, "compression.weight": "$beta", "evaluate.sweep.beta": [0, 1]}
    assert "no metric depends on it" in error_of(TOIB, overrides)


def test_each_user_has_its_own_fading_and_noise():
    link = linksim.run(TOIB, BRIEF | {"users": 3}).link
    received = [link.sample["channel", user][0] for user in range(3)]
    assert len({each.gain[0].item() for each in received}) == len({each.samples[0, 0].item() for each in received}) == 3
    assert not torch.equal(link["encoder", 1].head[-1].weight, link["encoder", 2].head[-1].weight)


def test_a_point_stops_at_errors_or_trials_whichever_comes_first():
    settings = {"evaluate.sweep.snr_db": [0, 17, 30], "evaluate.batch": 10}
    results = linksim.run(UNCODED, settings | {"evaluate.stop": {"errors": 200, "trials": 1005}})
    low, middle, high = results.select("ser")
    assert (low.trials, high.trials) == (10, 1005)
    assert 200 <= round(middle.value * middle.trials * 256) < 225


def test_the_stop_rule_counts_the_fewest_errors_unless_a_metric_is_named():
    extra = {"blocks.bler": {"type": "block_error_rate"}, "rewire": ["source, demod -> bler"], "evaluate__batch": 1}
    assert uncoded(0, evaluate__stop={"errors": 50}, **extra).row("ser").trials == 50
    assert uncoded(0, evaluate__stop={"errors": 50, "metric": "ser"}, **extra).row("ser").trials == 1
    assert uncoded(0, evaluate__stop={"errors": None, "trials": 70}, **extra).row("ser").trials == 70


def test_a_data_set_stops_only_after_a_whole_pass():
    results = linksim.run(WSDC, BRIEF | {"evaluate.batch": 50, "evaluate.stop": {"errors": 1, "trials": 9999}})
    assert results.row("accuracy").trials == 364


def test_a_seed_fixes_the_rows_and_leaves_the_callers_generator_alone():
    state = torch.get_rng_state()
    first, again, other = (linksim.run(TOIB, BRIEF, seed=seed).rows for seed in (1, 1, 2))
    assert first == again != other
    assert torch.equal(state, torch.get_rng_state())


def test_more_points_or_blocks_leave_other_draws_alone():
    alone = uncoded(10, 50, channel__type="rayleigh").row("ser")
    extra = {"blocks.a": {"type": "rayleigh", "snr_db": 0}, "blocks.b": {"type": "measured_power"}}
    crowded = uncoded(
        10, 50, channel__type="rayleigh", evaluate__sweep__snr_db=np.array([0, 10]), rewire=["mod -> a -> b"], **extra
    )
    assert crowded.row("ser", snr_db=10) == alone


def test_stateless_blocks_can_be_swept_in_size_and_type():
    sweep = {"order": [4, 16], "kind": ["awgn", "rayleigh"], "symbols": [8, 64], "snr_db": [10]}
    results = uncoded(10, 40_000, vars__kind="awgn", channel__type="$kind", evaluate__sweep=sweep)
    assert_near(results.row("ser", order=16, kind="awgn", symbols=8), 0.22203)
    assert_near(results.row("ber", order=4, kind="rayleigh", symbols=64), 0.04356)
    assert {row.value for row in results.select("channel_uses", symbols=8)} == {8}


def test_a_nan_names_the_first_block_though_a_decision_would_hide_it():
    with pytest.raises(linksim.LinkError, match="channel is the first block to give a NaN"):
        uncoded(10, channel__type="test_poison")
    with pytest.raises(linksim.LinkError, match=r"channel is the first block .* at step 1\."):
        linksim.run(WSDC, BRIEF | {"channel.type": "test_poison"})


def test_cross_decoding_tells_user_from_target():
    logits = [torch.eye(3)[[0, 0]], torch.eye(3)[[1, 2]]]
    hits = blocks.CrossAccuracy()(logits, [torch.tensor([1, 2]), torch.tensor([1, 1])]).values
    assert hits.sum(0).tolist() == [[0, 0], [2, 1]]
    results = linksim.run(TOIB, BRIEF | {"source.pairing": "same_class"})
    assert results.value("cross_accuracy", user=1, target_user=2) == results.value("accuracy", user=1)


def test_one_user_has_empty_user_columns():
    assert {(row.user, row.target_user) for row in linksim.run(TOIB, BRIEF | {"users": 1}).rows} == {(None, None)}
