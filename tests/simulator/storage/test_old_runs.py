"""Folders that 0.2.0 wrote. They are never regenerated: they stand for what users have on their disks."""

import shutil
from pathlib import Path

import pytest
from helpers import ROOT, TOIB

import linksim

STORED = ROOT / "tests" / "stored"
OVERRIDES = {
    "symbols": 4,
    "encoder.hidden": 8,
    "encoder.backbone": "mlp",
    "decoder.hidden": 8,
    "orthogonality.hidden": 4,
    "train.steps": 200,
    "train.lr": 0.01,
    "evaluate.sweep.snr_db": [20],
    "evaluate.stop.trials": 1,
}


def accuracies(results):
    return [row.value for row in results.select("accuracy")]


def as_stored():
    return pytest.approx(accuracies(linksim.load_results(STORED / "0.2.0_finished")), abs=0.02)


def test_a_finished_run_is_not_trained_again(steps, cli):
    shutil.copytree(STORED / "0.2.0_finished", "old")
    assert cli("run", "--from", "old", "--out", "other", "--device", "cpu").exit_code == 0
    assert accuracies(linksim.load_results("other")) == as_stored()
    for flowgraph, overrides in (("old/resolved.yaml", {}), (TOIB, OVERRIDES)):
        heard = []
        results = linksim.run(flowgraph, overrides, out="old", device="cpu", on_event=heard.append)
        assert accuracies(results) == as_stored()
        assert any("linksim 0.2.0 or earlier" in getattr(event, "text", "") for event in heard)
    assert not steps
    assert Path("old/previous/1/results.tex").read_bytes() == (STORED / "0.2.0_finished/results.tex").read_bytes()


def test_a_half_finished_training_goes_on(steps):
    shutil.copytree(STORED / "0.2.0_half", "old")
    results = linksim.run(TOIB, OVERRIDES, out="old", device="cpu", threads=1)
    assert steps[1:] == list(range(100, 200))  # The first only makes the optimisers.
    assert accuracies(results) == as_stored()
