import errno
import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from helpers import BRIEF, ROOT, TOIB, UNCODED, WSDC

import linksim
from linksim import Block, Features, LinkError
from linksim.simulator.common.events import Events
from linksim.simulator.evaluation.points import Point
from linksim.simulator.numerics import tensor_files
from linksim.simulator.storage.run_folder import RunFolder
from linksim.simulator.training.trainer import Trainer
from linksim.simulator.views import run_figures

STUDY = """
extends: toib_2user_rayleigh
train: {steps: 30, batch: 32}
evaluate: {sweep: {snr_db: [0, 10]}, stop: {trials: 3000}}
blocks: {cross_accuracy: null}
seeds: [0, 1]
"""


@pytest.fixture(autouse=True)
def saving_after_every_step(monkeypatch):
    monkeypatch.setenv("LINKSIM_CHECKPOINT_SECONDS", "0")
    monkeypatch.setattr(run_figures, "run_figures", lambda *arguments: {})


def counted(monkeypatch, owner, method, interrupt_at=None):
    calls, original = [], getattr(owner, method)

    def counting(self, *arguments):
        calls.append(arguments)
        if len(calls) == interrupt_at:
            raise KeyboardInterrupt
        return original(self, *arguments)

    monkeypatch.setattr(owner, method, counting)
    return calls


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_study_killed_at_20_random_moments_ends_like_an_unbroken_one(monkeypatch):
    monkeypatch.setenv("LINKSIM_CHECKPOINT_SECONDS", "0.05")
    Path("study.yaml").write_text(STUDY)
    lines = subprocess.check_output([sys.executable, ROOT / "tests/killing.py", "20"], text=True).splitlines()
    assert lines[-1] == "20 True"
    assert all(line.endswith("True") for line in lines)


CONVOLUTIONS = {"encoder.widths": [8], "train.filter_lr": 0.1}


@pytest.mark.parametrize(
    ("flowgraph", "more"), [(TOIB, {}), (WSDC, CONVOLUTIONS), ("wsdc_best", {"dataset": "digits"})]
)
def test_ctrl_c_in_training_costs_one_step(flowgraph, more, monkeypatch):
    settings = BRIEF | more | {"train.steps": 8}
    unbroken = linksim.run(flowgraph, settings)
    steps = counted(monkeypatch, Trainer, "take_step", interrupt_at=5)
    with pytest.raises(KeyboardInterrupt):
        linksim.run(flowgraph, settings, out="out")
    resumed = linksim.run(flowgraph, settings, out="out")
    assert (resumed.rows, resumed.history) == (unbroken.rows, unbroken.history)
    assert len(steps) == 8 + 2  # The one that was cut short, and one that makes the optimisers.
    assert not list(Path("out").glob("checkpoint*"))


@pytest.mark.parametrize(
    ("flowgraph", "first", "second", "new_trials"),
    [
        (UNCODED, {"trials": 400}, {"trials": 1000}, 600),
        (UNCODED, {"trials": 450}, {"trials": 1000}, 600),
        (UNCODED, {"trials": 1000}, {"trials": 400}, 400),
        (UNCODED, {"errors": 20_000}, {"errors": 40_000}, 400),
        (WSDC, {"trials": 700}, {"trials": 1400}, 728),
    ],
    ids=str,
)
def test_more_trials_compute_only_what_is_new(flowgraph, first, second, new_trials, monkeypatch):
    settings = (BRIEF if flowgraph == WSDC else {"evaluate.sweep.snr_db": [10]}) | {"evaluate.batch": 200}
    unbroken = linksim.run(flowgraph, settings | {"evaluate.stop": second})
    linksim.run(flowgraph, settings | {"evaluate.stop": first}, out="out")
    batches = counted(monkeypatch, Point, "count")
    assert linksim.run(flowgraph, settings | {"evaluate.stop": second}, out="out").rows == unbroken.rows
    assert sum(batch.size for batch, _ in batches) == new_trials


def test_more_points_and_seeds_compute_only_what_is_new(monkeypatch):
    wider = BRIEF | {"seeds": [0, 1], "evaluate.sweep.snr_db": [0, 10]}
    unbroken = linksim.run(WSDC, wider)
    linksim.run(WSDC, BRIEF | {"seeds": [1]}, out="out")
    steps, batches = counted(monkeypatch, Trainer, "take_step"), counted(monkeypatch, Point, "count")
    assert linksim.run(WSDC, wider, out="out").rows == unbroken.rows
    assert (len(steps), sum(batch.size for batch, _ in batches)) == (3, 3 * 364)


@pytest.mark.parametrize(
    "change", [{"order": 4}, {"channel.type": "rayleigh"}, {"run.seed": 1}, {"symbols": 9}], ids=str
)
def test_stale_counts_are_never_reused(change):
    settings = {"evaluate.sweep.snr_db": [10]}
    linksim.run(UNCODED, settings, out="out")
    assert linksim.run(UNCODED, settings | change, out="out").rows == linksim.run(UNCODED, settings | change).rows


def test_an_edit_to_a_file_that_a_plugin_imports_counts_as_a_change():
    Path("mine.py").write_text(
        "import strength\nfrom linksim import Channel, Signal\n"
        "class Mine(Channel, type='mine'):\n"
        "    def forward(self, signal: Signal) -> Signal:\n"
        "        return signal.with_noise(strength.VARIANCE)\n"
    )
    command = [sys.executable, "-m", "linksim", "run", UNCODED, "--plugin", "mine.py", "--out", "out"]
    for variance, errors in (("0.1", True), ("0.0001", False)):
        Path("strength.py").write_text(f"VARIANCE = {variance}")
        subprocess.run([*command, "-schannel.type=mine", "-sevaluate={stop: {trials: 50}}"], check=True)
        assert (linksim.load_results("out").value("ser") > 0) == errors


class FromFile(linksim.Channel, type="test_from_file"):
    def __init__(self, path: str) -> None:
        super().__init__(float(linksim.user_path(path).read_text()))
        self.inner = linksim.blocks.Equalizer()  # Making another block must not hide the file.

    def forward(self, signal: linksim.Signal) -> linksim.Signal:
        return signal.with_noise(self.noise_variance(signal))


def test_an_edit_to_a_file_that_a_block_opens_counts_as_a_change():
    settings = {"channel": {"type": "test_from_file", "path": "snr.txt"}, "evaluate": {"stop": {"trials": 50}}}
    for snr_db, errors in (("10", True), ("40", False)):
        Path("snr.txt").write_text(snr_db)
        assert (linksim.run(UNCODED, settings, out="out").value("ser") > 0) == errors


def test_a_full_disk_is_named_and_costs_one_step(monkeypatch):
    settings, writes = BRIEF | {"train.steps": 8}, []

    def filling_up(file):
        writes.append(file)
        if len(writes) == 5:
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", filling_up)
    with pytest.raises(LinkError, match="No space left on device"):
        linksim.run(WSDC, settings, out="out")
    (checkpoint,) = (path for path in Path("out").iterdir() if path.name != ".lock")
    assert tensor_files.read(checkpoint)[1]["step"] == "4"
    assert linksim.run(WSDC, settings, out="out").rows == linksim.run(WSDC, settings).rows


def test_a_second_run_into_a_folder_is_refused():
    with RunFolder(Path("out"), Events()), pytest.raises(LinkError, match="another run is using out"):
        linksim.run(UNCODED, out="out")


@pytest.mark.parametrize("where", [b'"step":"1', b""], ids=["step", "tensor"])
def test_a_flipped_bit_in_a_checkpoint_is_named(where, monkeypatch):
    counted(monkeypatch, Trainer, "take_step", interrupt_at=2)
    with pytest.raises(KeyboardInterrupt):
        linksim.run(WSDC, BRIEF, out="out")
    (path,) = Path("out").glob("checkpoint*")
    content = bytearray(path.read_bytes())
    content[content.rindex(where) + len(where) - 1] ^= 1
    path.write_bytes(content)
    with pytest.raises(LinkError, match=f"{path.name} is damaged"):
        linksim.run(WSDC, BRIEF, out="out")


class Souring(Block, type="test_souring"):
    calls = 0

    def forward(self, features: Features) -> Features:
        Souring.calls += self.training
        return features * (torch.inf if Souring.calls > 5 else 1)


def test_an_infinity_in_training_names_its_block_and_step_and_leaves_the_last_good_checkpoint():
    sour = {"blocks.sour": {"type": "test_souring"}, "rewire": ["lookup -> sour -> decoder"], "train.steps": 9}
    with pytest.raises(LinkError, match=r"sour is the first block to give a NaN or an infinity\. .* at step 5"):
        linksim.run(WSDC, BRIEF | sour, out="out")
    tensors, metadata = tensor_files.read(*Path("out").glob("checkpoint*"))
    assert metadata["step"] == "4"
    assert all(each.isfinite().all() for each in tensors.values())


@pytest.fixture
def trained():
    return linksim.run(WSDC, BRIEF | {"train.steps": 30}, out="trained")


def test_from_evaluates_other_channels_and_receivers_without_training(trained, cli, monkeypatch):
    steps = counted(monkeypatch, Trainer, "take_step")
    assert cli("run", "--from", "trained", "--out", "same").exit_code == 0
    assert Path("same/results.csv").read_bytes() == Path("trained/results.csv").read_bytes()
    other = ["-schannel.type=rayleigh", "-sdemod.posterior=true", "-slookup.weighted=true"]
    assert cli("run", "--from", "trained", "--out", "other", *other).exit_code == 0
    assert linksim.load_results("other").value("ser") > trained.value("ser") + 0.05
    assert linksim.load_results("other").value("perplexity") == pytest.approx(trained.value("perplexity"))
    assert not steps


@pytest.mark.parametrize(
    ("override", "words"),
    [("order=64", "was trained with"), ("train.lr=0.1", "nothing trains here"), ("mod.trainable=true", "mod")],
)
def test_from_refuses_what_would_need_training(trained, cli, override, words):
    result = cli("run", "--from", "trained", "-s", override)
    assert result.exit_code == 2
    assert words in result.stderr
