import csv
from pathlib import Path

import pytest
from helpers import BRIEF, UNCODED, WSDC, error_of
from scipy import stats

import linksim
from linksim.simulator.training import trainer

STUDY = """\
extends: uncoded_qam
vars: {symbols: 16}
evaluate:
  sweep: {snr_db: [5, 10]}
  stop: {trials: 200}
grid: {order: [4, 16]}
cases:
  QAM, $1 <b>[/x]:
  faded PSK: {mod.type: psk, channel.type: rayleigh}
seeds: [0, 1, 2]
"""


@pytest.fixture
def study():
    Path("study.yaml").write_text(STUDY)
    return "study.yaml"


def test_each_run_of_a_study_equals_the_single_run(study):
    results = linksim.run(study)
    assert len(results.select("ser")) == 2 * 2 * 2 * 3
    settings = {"order": 16, "symbols": 16, "mod.type": "psk", "channel.type": "rayleigh"}
    single = linksim.run(UNCODED, settings | {"evaluate.sweep.snr_db": 10, "evaluate.stop": {"trials": 200}}, seed=2)
    assert results.row("ser", snr_db=10, order=16, case="faded PSK", seed=2)[1:] == single.row("ser")[1:]


def test_intervals_over_seeds_are_students(study):
    results, where = linksim.run(study), {"snr_db": 5, "order": 4, "case": "faded PSK"}
    values = [row.value for row in results.select("ser", **where)]
    exact = stats.ttest_1samp(values, 0).confidence_interval()
    assert results.over_seeds().row("ser", **where)[4:] == pytest.approx((sum(values) / 3, exact.low, exact.high, 600))


def test_what_a_study_writes_repeats_it(study, cli):
    result = cli("run", study, "--out", "out", "-s", "grid.order=[4]", "-s", "seeds=[0, 1]")
    assert "QAM, $1 <b>[/x]" in result.stdout
    rows = list(csv.DictReader(Path("out/results.csv").read_text().splitlines()))
    assert list(rows[0])[:5] == ["snr_db", "order", "case", "seed", "metric"]
    assert {row["case"] for row in rows} == {"QAM, $1 <b>[/x]", "faded PSK"}
    assert len(list(Path("out").glob("*/results.csv"))) == 4
    assert all(Path("out", name).exists() for name in ("summary.csv", "ser.png", "ber.pdf"))
    assert linksim.run("out/resolved.yaml").value("ser", snr_db=5, case="faded PSK", seed=1) == pytest.approx(
        linksim.load_results("out").value("ser", snr_db=5, case="faded PSK", seed=1)
    )


def test_a_seed_replaces_the_studys(study):
    assert {row.point["seed"] for row in linksim.run(study, seed=7).rows} == {7}


def test_a_case_that_ignores_a_variable_runs_once(study):
    fixed = {"source.size": 8, "mod.order": 8, "channel.snr_db": 9, "evaluate.sweep": {}}
    (row,) = linksim.run(study, {"cases.bound": fixed}, seed=0, out="out").select("ser", case="bound")
    assert row.point == {"snr_db": None, "order": None, "case": "bound", "seed": 0}


def test_a_mistake_in_the_last_case_is_found_before_any_training(monkeypatch):
    monkeypatch.setattr(trainer.Trainer, "advance", None)
    with pytest.raises(linksim.LinkError, match="That is in the run for bad"):
        linksim.run({"extends": WSDC, "cases": {"good": {}, "bad": {"vq.size": 8}}}, BRIEF)


@pytest.mark.parametrize(
    ("override", "words"),
    [
        ("order=64", "study.yaml:6: order undoes -s order=64"),
        ("channel.type=rician", "study.yaml:9: channel.type undoes -s channel.type=rician"),
        ("cases.a={order: 8}", "order undoes study.yaml:6"),
        ("cases.a={oder: 8}", "Did you mean order?"),
        ("cases.a={symbols: 4, source.symbols: 8}", "nothing reads $symbols"),
        ("cases.a=3", "a case is a mapping"),
        (r'cases={"a\nb": {}}', "one line of text"),
        ("grid.snr_db=[1, 2]", "both grid and evaluate.sweep"),
        ("grid.symbols={from: 1, to: 9000, step: 1}", "limit is 10,000"),
        ("seeds=3", "takes a list"),
        ("seeds=[1, 1]", "1 twice"),
    ],
)
def test_mistakes_in_a_study(study, override, words):
    assert words in error_of(study, [override])


def test_a_case_cannot_undo_the_grid_in_a_mapping_either():
    assert "undoes" in error_of({"extends": UNCODED, "grid": {"order": [4, 16]}, "cases": {"a": {"order": 8}}})


def test_extends_follows_paths_from_the_file_and_names_the_right_file():
    Path("a/b").mkdir(parents=True)
    Path("a/base.yaml").write_text(
        "extends: uncoded_qam\nblocks:\n  ber: null\n  heard: {type: measured_power}\nrewire: [mod -> heard]"
    )
    Path("a/b/top.yaml").write_text(
        "extends: ../base.yaml\nvars: {order: 4}\nrewire:\n  - channel -> heard\nevaluate: {sweep: {snr_db: 0}}"
    )
    results = linksim.run("a/b/top.yaml")
    assert [row.metric for row in results.rows] == ["ser", "heard", "tx_power", "channel_uses"]
    assert results.value("heard") == pytest.approx(2, rel=0.02)
    Path("a/base.yaml").write_text("extends: uncoded_qam\nblocks:\n  heard: {type: measured_powr}")
    assert error_of("a/b/top.yaml").startswith(f"{Path('a/b/../base.yaml')}:3: ")


def test_a_folder_runs_each_of_its_flowgraphs(cli):
    Path("mine").mkdir()
    for order in (4, 8):
        Path(f"mine/qam{order}.yaml").write_text(f"extends: uncoded_qam\nvars: {{order: {order}}}")
    assert cli("run", "mine", "-s", "evaluate.sweep.snr_db=3").exit_code == 0
    assert linksim.load_results("runs/mine/qam4").value("ser") < linksim.load_results("runs/mine/qam8").value("ser")
