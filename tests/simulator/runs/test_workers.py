import os
import subprocess
import sys
import threading
import time
from pathlib import Path

import distributed
import numpy as np
import pytest
from helpers import ROOT, UNCODED, WSDC

import linksim
from linksim.simulator.evaluation import points
from linksim.simulator.evaluation.sweep import Sweep
from linksim.simulator.protocol import registry
from linksim.simulator.runs import one_run

STUDY = """
extends: wsdc_16qam_awgn
vars: {dataset: mine.npz}
blocks: {channel: {type: test_sent_along, snr_db: $snr_db}, perplexity: null}
train: {steps: 60, batch: 16}
evaluate: {sweep: {snr_db: [0, 5, 10]}, stop: {trials: 2000}}
seeds: [0, 1]
"""
PLUGIN = """
import sent_helper
from linksim import Channel, Signal
class SentAlong(Channel, type="test_sent_along"):
    def forward(self, signal: Signal) -> Signal:
        return signal.with_noise(sent_helper.doubled(self.noise_variance(signal)))
"""


@pytest.fixture
def own_study(monkeypatch):
    """A study with data and code of the user's."""
    monkeypatch.setenv("LINKSIM_CHECKPOINT_SECONDS", "0.1")
    monkeypatch.setattr(registry, "plugin_files", {})
    for name, text in (("study.yaml", STUDY), ("mine.py", PLUGIN), ("sent_helper.py", "doubled = lambda x: 2 * x")):
        Path(name).write_text(text)
    np.savez("mine.npz", x=np.random.default_rng(0).random((200, 6, 6)), y=np.arange(200) % 2)
    sys.modules.pop("sent_helper", None)
    assert registry.load_plugin("mine.py") is None


@pytest.fixture
def serial(own_study):
    return linksim.run("study.yaml", threads=1, device="cpu").rows


def test_local_jobs_equal_a_serial_run(serial):
    assert linksim.run("study.yaml", jobs=2, threads=1, device="cpu").rows == serial


def test_jobs_share_the_points_of_one_link():
    assert (
        linksim.run(UNCODED, jobs=2, threads=1, device="cpu").rows == linksim.run(UNCODED, threads=1, device="cpu").rows
    )


def test_two_dask_workers_of_which_one_is_killed_equal_a_serial_run(serial, tmp_path):
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "processes": False, "protocol": "tcp"}
    Path("elsewhere").mkdir()
    with distributed.LocalCluster(n_workers=0, **options) as cluster:
        command = [sys.executable, "-m", "distributed.cli.dask_worker", cluster.scheduler_address, "--nthreads=1"]
        command += ["--no-nanny", "--host=127.0.0.1", "--no-dashboard", "--dashboard-address=127.0.0.1:0"]
        environment = os.environ | {"LINKSIM_CACHE": str(tmp_path / "elsewhere")}
        workers = [subprocess.Popen([*command, f"--name={n}"], cwd="elsewhere", env=environment) for n in range(2)]
        busy_when_killed = []

        def kill_one_midway():
            while workers[0].poll() is None:
                victim = [each for each in list(cluster.scheduler.workers.values()) if str(each.name) == "0"]
                if victim and victim[0].processing and list(Path("out").glob("*/checkpoint*")):
                    busy_when_killed.append(not Path("out/results.csv").exists())
                    workers[0].kill()
                    return
                time.sleep(0.01)

        try:
            with distributed.Client(cluster, set_as_default=False) as client:
                client.wait_for_workers(2, timeout=120)
            threading.Thread(target=kill_one_midway, daemon=True).start()
            rows = linksim.run("study.yaml", scheduler=cluster.scheduler_address, device="cpu", out="out").rows
        finally:
            for worker in workers:
                worker.kill()
                worker.wait()
    assert busy_when_killed == [True]
    assert rows == serial


def test_a_worker_needs_none_of_the_users_files(own_study):
    from linksim.simulator.language.loading import load_document
    from linksim.simulator.language.study import Study
    from linksim.simulator.numerics.devices import choose_device
    from linksim.simulator.runs import worker
    from linksim.simulator.runs.preflight import build_and_check

    checked = build_and_check(Study(load_document("study.yaml")).members[0].flowgraph, 0, choose_device("cpu"))
    job = worker.Job.of(checked, "cpu", 1, shares_files=False)
    Path("job").write_bytes(worker.cloudpickle.dumps((job, job.files())))
    for name in ("study.yaml", "mine.py", "sent_helper.py", "mine.npz"):
        Path(name).unlink()
    code = "import pickle; from linksim.simulator.runs.worker import work\n"
    code += "from linksim.simulator.runs.slices import TrainingTask\n"
    code += "print(work(*pickle.load(open('job', 'rb')), TrainingTask(None), 1e9).outcome.step)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "60"


def test_workers_take_their_batch_size_from_the_parent(monkeypatch):
    settings = {"symbols": 1000, "evaluate": {"sweep": {"snr_db": [17]}, "stop": {"errors": 300}}}
    expected = linksim.run(UNCODED, settings | {"evaluate.batch": 7}, threads=1, device="cpu").rows
    monkeypatch.setattr(one_run, "default_batch", lambda link, device_type: 7)  # Only here, not in the workers.
    assert linksim.run(UNCODED, settings, jobs=2, threads=1, device="cpu").rows == expected


def test_a_slice_without_progress_is_an_error(monkeypatch):
    monkeypatch.setattr(Sweep, "advance", lambda *arguments: None)
    with pytest.raises(linksim.LinkError, match="no progress from 0 trials"):
        linksim.run(UNCODED)


def test_a_point_is_built_once_for_all_slices(monkeypatch):
    monkeypatch.setenv("LINKSIM_CHECKPOINT_SECONDS", "0")
    built, construct = [], points.Point.__init__
    monkeypatch.setattr(points.Point, "__init__", lambda *arguments: built.append(1) or construct(*arguments))
    linksim.run(UNCODED, {"evaluate": {"batch": 1, "stop": {"trials": 5}}})
    assert len(built) == 1


def test_libraries_on_the_python_path_are_not_sent_to_workers():
    """A bare Python gets them as from a cluster's modules."""
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", "bare"], check=True)
    Path("modules").symlink_to(Path(np.__file__).parent.parent)
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(ROOT / "src"), str(Path("modules").absolute())])}
    command = ["bare/bin/python", "-m", "linksim", "run", WSDC, "--plugin", ROOT / "examples/own_model.py", "--jobs=2"]
    command += ["-sdecoder={type: gru_decoder}", "-strain.steps=2", "-sevaluate={}", "--device=cpu"]
    assert "accuracy" in subprocess.check_output(command, env=environment, text=True)
