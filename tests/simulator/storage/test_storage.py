import csv
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import safetensors.torch
import torch
import yaml
from helpers import BRIEF, ROOT, TOIB, UNCODED, WSDC

import linksim
from linksim.simulator.runs import slices
from linksim.simulator.training.trainer import Trainer
from linksim.simulator.views import run_figures


@pytest.fixture
def trainings(monkeypatch):
    """Counts trainings, and skips the figures."""
    calls = []
    monkeypatch.setattr(slices, "Trainer", lambda *arguments: calls.append(1) or Trainer(*arguments))
    monkeypatch.setattr(run_figures, "run_figures", lambda *arguments: {})
    return calls


def test_what_a_run_writes():
    results = linksim.run(WSDC, BRIEF | {"evaluate.sweep.snr_db": [0, 10]}, out="out", seed=3)
    figures = {
        f"{name}.{kind}"
        for name in ("accuracy", "ser", "perplexity", "constellation", "training", "vq-codewords")
        for kind in ("png", "pdf")
    }
    assert {path.name for path in Path("out").iterdir()} == figures | {
        "results.csv",
        "training.csv",
        "resolved.yaml",
        "weights.safetensors",
        "counts.safetensors",
        "report.html",
        "results.tex",
        ".lock",
    }
    header, *lines = csv.reader(Path("out/results.csv").read_text().splitlines())
    assert header == ["snr_db", "metric", "user", "target_user", "value", "low", "high", "trials"]
    assert [line[1] for line in lines] == ["accuracy", "ser", "perplexity", "tx_power", "channel_uses"] * 2
    resolved = yaml.safe_load(Path("out/resolved.yaml").read_text())
    assert (resolved["run"]["format"], resolved["run"]["seed"]) == (1, 3)
    assert resolved["run"]["versions"]["torch"] == torch.__version__
    assert resolved["blocks"]["vq"]["estimator"] == "chain"
    assert [row.value for row in linksim.load_results("out").rows] == pytest.approx([row.value for row in results.rows])


@pytest.mark.parametrize("flowgraph", [TOIB, WSDC])
def test_a_new_process_repeats_the_run_from_the_resolved_flowgraph(flowgraph, trainings):
    linksim.run(flowgraph, BRIEF, out="first", seed=5)
    subprocess.run([sys.executable, "-m", "linksim", "run", "first/resolved.yaml", "--out", "second"], check=True)
    assert Path("first/results.csv").read_bytes() == Path("second/results.csv").read_bytes()


@pytest.mark.parametrize("flowgraph", [TOIB, WSDC])
def test_stored_training_is_reused_and_a_sweep_leaves_it_bit_identical(flowgraph, trainings):
    first = linksim.run(flowgraph, BRIEF, out="out")
    stored = safetensors.torch.load_file("out/weights.safetensors")
    second = linksim.run(flowgraph, BRIEF | {"evaluate.sweep.snr_db": [0, 10]}, out="out")
    assert len(trainings) == 1
    assert [row for row in second.rows if row.point["snr_db"] == 10] == first.rows
    assert second.history == first.history
    for results in (first, second):
        assert results.link.state().keys() == stored.keys()
        assert all(torch.equal(tensor.cpu(), stored[name]) for name, tensor in results.link.state().items())
    assert not any(name.startswith("channel") for name in stored)


@pytest.mark.parametrize(
    "change",
    [
        {"snr_db": 3},
        {"train.lr": 0.1},
        {"channel.type": "rician"},
        {"alpha": 0.1},
        {"source.augment": False},
        {"run.seed": 1},
    ],
    ids=str,
)
def test_another_training_is_never_reused_and_the_earlier_run_is_kept(change, trainings):
    linksim.run(WSDC, BRIEF, out="out")
    before = {path.name: path.read_bytes() for path in Path("out").glob("[!.]*")}
    Path("out/notes.txt").write_text("mine")
    linksim.run(WSDC, BRIEF | change, out="out")
    assert len(trainings) == 2
    assert {path.name: path.read_bytes() for path in Path("out/previous/1").iterdir()} == before
    assert Path("out/notes.txt").read_text() == "mine"


def test_other_results_are_kept_and_equal_ones_are_not_piled_up(trainings):
    for snr_db in (1, 1, 2):
        linksim.run(UNCODED, {"evaluate.sweep.snr_db": snr_db}, out="out")
    assert [path.name for path in Path("out/previous").iterdir()] == ["1"]
    assert linksim.load_results("out/previous/1").rows[0].point == {"snr_db": 1}


def test_an_edited_plugin_trains_anew(trainings, cli):
    source = """
from linksim import Block, Features
class Gain(Block, type="test_gain"):
    def forward(self, features: Features) -> Features:
        return features * FACTOR
"""
    options = [
        "blocks.gain={type: test_gain}",
        "rewire=[lookup -> gain -> decoder]",
        "train.steps=2",
        "evaluate.stop.trials=1",
    ]
    for factor, count in (("2", 1), ("2", 1), ("30", 2)):
        Path("mine.py").write_text(source.replace("FACTOR", factor))
        assert cli("run", WSDC, "--plugin", "mine.py", *(f"-s{each}" for each in options)).exit_code == 0
        assert len(trainings) == count


def test_damaged_or_newer_files_are_named_and_left_alone(trainings):
    linksim.run(WSDC, BRIEF, out="out")
    weights = Path("out/weights.safetensors")
    weights.write_bytes(weights.read_bytes()[:-9])
    with pytest.raises(linksim.LinkError, match=r"weights\.safetensors cannot be read"):
        linksim.run(WSDC, BRIEF, out="out")
    safetensors.torch.save_file({}, weights, {"format_version": "2"})
    with pytest.raises(linksim.LinkError, match="format version 2"):
        linksim.run(WSDC, BRIEF, out="out")
    assert len(trainings) == 1


def test_a_bad_output_folder_fails_before_training(trainings):
    Path("taken").write_text("")
    with pytest.raises(linksim.LinkError, match="taken cannot be the output folder"):
        linksim.run(WSDC, BRIEF, out="taken")
    assert not trainings


def test_a_failing_figure_does_not_cost_the_numbers(monkeypatch):
    monkeypatch.setattr(run_figures, "run_figures", lambda *arguments: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        linksim.run(UNCODED, {"evaluate.sweep.snr_db": 1}, out="out")
    assert linksim.load_results("out").value("ser") > 0.5


def test_a_run_stored_in_format_1_opens_whole(trainings):
    """The folder is never regenerated: it stands for what users have on their disks."""
    shutil.copytree(ROOT / "tests" / "stored" / "format_1", "old")
    before = linksim.load_results("old")
    after = linksim.run("old/resolved.yaml", out="old", device="cpu")
    assert not trainings
    assert before.value("accuracy") > 0.8
    assert after.value("accuracy") == pytest.approx(before.value("accuracy"), abs=0.02)
