import pytest
from helpers import BRIEF, UNCODED, WSDC, error_of

import linksim
from linksim import Block, Mean, Signal


class Peak(Block, type="test_peak"):
    def __init__(self, best: str | None = None) -> None:
        super().__init__()
        self.best = best

    def forward(self, signal: Signal) -> Mean:
        return Mean(signal.samples.abs().amax(1), best=self.best)


class PatchyPeak(Block, type="test_patchy_peak"):
    """Has no value where it is above 1.1."""

    def forward(self, signal: Signal) -> Mean:
        peaks = signal.samples.abs().amax(1)
        return Mean(peaks, lengths=(peaks < 1.1).long())


def choosing(metric, **choice):
    choose = {"among": {"order": [16, 4, 64]}, "by": "peak"} | choice
    return {"blocks.peak": metric, "rewire": ["mod -> peak"], "evaluate": {"choose": choose, "stop": {"trials": 9}}}


@pytest.mark.parametrize(
    ("metric", "choice", "order"),
    [
        ({"type": "test_peak", "best": "lowest"}, {}, 4),
        ({"type": "test_peak", "best": "highest"}, {}, 64),
        ({"type": "test_peak", "best": "highest"}, {"best": "lowest"}, 4),
        ({"type": "test_patchy_peak"}, {"best": "highest"}, 4),
    ],
)
def test_the_better_end_is_chosen(metric, choice, order):
    results = linksim.run(UNCODED, choosing(metric, **choice))
    assert [record["order"] for record in results.chosen if record["is chosen"]] == [order]


def test_a_metric_without_a_better_end_needs_one_written():
    assert "peak does not say which end is better" in error_of(UNCODED, choosing({"type": "test_peak"}))


def test_errors_alone_go_on_to_that_many_or_to_a_cap_that_is_named():
    settings = {"order": 4, "symbols": 1, "evaluate": {"sweep": {"snr_db": [10, 30]}, "stop": {"errors": 100}}}
    with pytest.warns(linksim.events.CautionWarning, match=r"^snr_db = 30 ended at the cap of 1,000,000 frames"):
        rare, never = linksim.run(UNCODED, settings).select("ser")
    assert rare.value * rare.trials >= 100
    assert 10_000 < rare.trials < never.trials == 10**6


def test_over_a_data_set_the_cap_is_in_passes():
    with pytest.warns(linksim.events.CautionWarning, match="cap of 100 passes"):
        results = linksim.run(WSDC, BRIEF | {"evaluate.stop": {"errors": 10**9}})
    assert results.row("accuracy").trials == 100 * 364


@pytest.mark.filterwarnings("error::linksim.simulator.common.events.CautionWarning")
def test_a_limit_that_the_user_set_needs_no_caution():
    assert linksim.run(UNCODED, {"evaluate": {"stop": {"errors": 10**9, "trials": 7}}}).row("ser").trials == 7
