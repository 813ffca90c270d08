import threading
import time

import distributed
import pytest
from helpers import BRIEF, UNCODED, WSDC

import linksim
from linksim import events
from linksim.simulator.views import run_figures

ENDLESS = {"evaluate": {"stop": {"trials": 10**12}}}


@pytest.fixture(autouse=True)
def no_figures(monkeypatch):
    monkeypatch.setattr(run_figures, "run_figures", lambda *arguments: {})


def of_kind(kind, heard):
    return [event for event in heard if isinstance(event, kind)]


def cancelled_at(kind, *arguments, **options):
    """Cancels at the first such event. Returns all events, and the seconds from then on."""
    heard, cancel, times = [], threading.Event(), []

    def listen(event):
        heard.append(event)
        if isinstance(event, kind):
            times.append(time.monotonic())
            cancel.set()

    with pytest.raises(linksim.Cancelled):
        linksim.run(*arguments, on_event=listen, cancel=cancel, **options)
    return heard, time.monotonic() - times[0]


@pytest.mark.parametrize("jobs", [1, 2])
def test_events_alone_give_a_studys_results(jobs):
    heard = []
    results = linksim.run(WSDC, BRIEF | {"seeds": [3, 4]}, jobs=jobs, on_event=heard.append, device="cpu")
    history = linksim.run(WSDC, BRIEF, seed=4, device="cpu").history
    own = [event for event in heard if getattr(event, "run", None) == {"seed": 4}]
    assert (own[0], own[-1]) == (events.RunStarted({"seed": 4}, 2, 2), events.RunFinished({"seed": 4}))
    losses = of_kind(events.LossRecorded, own)
    assert [(event.step, event.loss) for event in losses] == [record[:2] for record in history]
    assert [event.value for event in losses] == pytest.approx([record.value for record in history], rel=1e-3)
    final = [event for event in of_kind(events.Measured, own) if event.final]
    assert [(event.point | event.run, event.metric, event.value, event.low, event.high) for event in final] == [
        (row.point, row.metric, row.value, row.low, row.high) for row in results.rows if row.point["seed"] == 4
    ]


def test_cancelling_a_training_costs_no_step():
    settings = BRIEF | {"train.steps": 6}
    heard, _ = cancelled_at(events.LossRecorded, WSDC, settings, out="out")
    assert {event.step for event in of_kind(events.LossRecorded, heard)} == {1}
    resumed, unbroken = linksim.run(WSDC, settings, out="out", on_event=heard.append), linksim.run(WSDC, settings)
    assert events.Note("Training goes on from step 1.") in heard
    assert (resumed.rows, resumed.history) == (unbroken.rows, unbroken.history)


def test_cancelling_a_sweep_costs_no_batch():
    settings = {"evaluate": {"batch": 10, "stop": {"trials": 50}}}
    heard, _ = cancelled_at(events.Measured, UNCODED, settings, out="out")
    assert {(event.trials, event.final) for event in of_kind(events.Measured, heard)} == {(10, False)}
    resumed = linksim.run(UNCODED, settings, out="out", on_event=heard.append)
    assert events.Note("Using the stored counts of 1 of 1 points.") in heard
    assert resumed.rows == linksim.run(UNCODED, settings).rows


def test_workers_report_as_they_go_and_are_cancelled_promptly():
    heard, seconds = cancelled_at(events.Measured, UNCODED, ENDLESS, out="out", jobs=2, threads=1, device="cpu")
    assert seconds < 5
    again, _ = cancelled_at(events.Measured, UNCODED, ENDLESS, out="out", threads=1, device="cpu")
    assert of_kind(events.Measured, again) == of_kind(events.Measured, heard)


def cluster_of(workers):
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "processes": False, "protocol": "tcp"}
    return distributed.LocalCluster(n_workers=workers, threads_per_worker=1, **options)


def test_so_are_those_of_dask():
    with cluster_of(1) as cluster:
        assert cancelled_at(events.Measured, UNCODED, ENDLESS, scheduler=cluster.scheduler_address, device="cpu")[1] < 5


def test_a_run_that_waits_for_workers_can_be_cancelled():
    cancel = threading.Event()

    def listen(event):
        if isinstance(event, events.Advanced):
            threading.Timer(0.3, cancel.set).start()

    with cluster_of(0) as cluster, pytest.raises(linksim.Cancelled):
        linksim.run(UNCODED, scheduler=cluster.scheduler_address, device="cpu", on_event=listen, cancel=cancel)


@pytest.mark.parametrize("study", [{}, {"seeds": [0]}])
def test_a_value_that_the_sweep_replaces_is_a_caution_where_nothing_trains(study):
    with pytest.warns(events.CautionWarning, match="snr_db sets no point"):
        linksim.run(UNCODED, study | {"snr_db": 3, "evaluate.stop.trials": 1})


@pytest.mark.filterwarnings("error::linksim.simulator.common.events.CautionWarning")
def test_a_caution_is_shown_once_and_only_where_it_is_due(capsys):
    linksim.run(WSDC, BRIEF | {"snr_db": 3})
    linksim.run(UNCODED, {"vars.x": 0, "channel.snr_db": "$x", "evaluate": {"sweep": {"x": [1]}}})
    linksim.run(UNCODED, {"snr_db": 3, "evaluate.stop.trials": 1}, progress=True)
    assert capsys.readouterr().err.count("Caution: snr_db sets no point") == 1


def test_a_mistake_in_a_study_keeps_its_place():
    with pytest.raises(linksim.LinkError, match="That is in the run for bad") as caught:
        linksim.check(UNCODED, {"cases": {"bad": {"mod.order": "many"}}})
    (mistake,) = caught.value.mistakes
    assert isinstance(mistake, linksim.Mistake)
    assert mistake.file == "override cases"
