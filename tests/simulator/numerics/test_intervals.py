import numpy as np
import pytest
import torch
from helpers import uncoded
from scipy import stats

from linksim import Mean, Rate
from linksim.blocks import Perplexity
from linksim.simulator.evaluation.counters import counter_for
from linksim.simulator.protocol.ports import Index


def estimate(tallies, examples=None):
    counter = counter_for(tallies[0], examples)
    for tally in tallies:
        counter.add(tally, 0)
    return counter.estimates()[()]


@pytest.mark.parametrize(("events", "trials"), [(0, 50), (3, 50), (50, 50), (1, 1), (900, 1000)])
@pytest.mark.parametrize("successes", [False, True])
def test_one_chance_per_trial_is_clopper_pearson(events, trials, successes):
    exact = stats.binomtest(events, trials).proportion_ci()
    found = estimate([Rate(torch.arange(trials) < events, successes=successes)])
    assert found == pytest.approx((events / trials, exact.low, exact.high))


def test_a_mean_has_students_interval():
    values = torch.randn(12, dtype=torch.float64) + 3
    exact = stats.ttest_1samp(values, 0).confidence_interval()
    assert estimate([Mean(values[:5]), Mean(values[5:])]) == pytest.approx(
        (values.mean().item(), exact.low, exact.high)
    )


@pytest.mark.parametrize(("snr_db", "frames"), [(10, 30), (10, 200), (20, 1000), (30, 1000)])
def test_coverage_under_block_fading(snr_db, frames):
    """BPSK frames of 256 bits. At 30 dB the errors come from about three frames."""
    random, snr = np.random.default_rng(0), 10 ** (snr_db / 10)
    truth = (1 - np.sqrt(snr / (1 + snr))) / 2
    errors = random.binomial(256, stats.norm.sf(np.sqrt(2 * snr * random.exponential(size=(1000, frames)))))
    found = [estimate([Rate(torch.from_numpy(run), 256)]) for run in errors]
    assert 0.92 <= np.mean([low <= truth <= high for _, low, high in found]) <= 0.985


def test_coverage_of_whole_runs_under_the_stop_rule():
    settings = {"order": 4, "symbols": 64, "channel__type": "rayleigh", "evaluate__batch": 64}
    rows = [uncoded(10, seed=seed, evaluate__stop={"errors": 1000}, **settings).row("ber") for seed in range(150)]
    assert 0.9 <= np.mean([row.low <= 0.04356 <= row.high for row in rows]) < 1


def test_no_errors_still_have_an_upper_limit():
    row = uncoded(40, 10_000, symbols=8).row("ser")
    assert (row.value, row.low) == (0, 0)
    assert row.high == pytest.approx(1 - 0.025 ** (1 / 10_000))


def test_more_passes_over_a_data_set_do_not_count_as_more_examples():
    tally = Rate(torch.arange(200) < 180, successes=True)
    once, often = estimate([tally], 200), estimate([tally] * 100, 200)
    assert often.value == once.value
    assert often.high - often.low == pytest.approx(once.high - once.low, rel=0.1)


def test_an_example_that_always_fails_is_allowed_for_though_none_was_seen():
    passes = [Rate(torch.rand(200) > 0.001, successes=True) for _ in range(100)]
    assert estimate(passes, 200).low < 1 - 3 / 200


def test_counts_stay_exact_past_2_to_the_31():
    tally = Rate(torch.tensor([2**24 - 1, 2**24], dtype=torch.int32), 2**24)
    counter = counter_for(tally, None)
    for _ in range(200):
        counter.add(tally, 0)
    assert counter.errors() == 200 * (2**25 - 1)


def test_perplexity_is_1_for_one_codeword_and_k_for_uniform_use():
    assert estimate([Perplexity()(Index(torch.full((64, 4), 5), 16))]) == pytest.approx((1, 1, 1))
    assert estimate([Perplexity()(Index(torch.arange(16).repeat(64, 1), 16))]) == pytest.approx((16, 16, 16))


def test_coverage_of_perplexity_when_an_examples_symbols_depend_on_each_other():
    shares = torch.tensor([0.5, 0.25, 0.125, 0.125])
    runs = [Index(shares.multinomial(300, replacement=True)[:, None].repeat(1, 8), 4) for _ in range(300)]
    found = [estimate([Perplexity()(index)]) for index in runs]
    assert 0.91 <= np.mean([low <= 2**1.75 <= high for _, low, high in found]) <= 0.99
