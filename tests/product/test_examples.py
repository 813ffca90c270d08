import runpy

import pytest
from helpers import ROOT


def test_the_link_in_plain_python(capsys):
    runpy.run_path(ROOT / "examples/python_link.py")
    assert float(capsys.readouterr().out.splitlines()[-1].split()[3]) > 0.93


def test_a_block_of_ones_own(capsys):
    runpy.run_path(ROOT / "examples/own_block.py", run_name="__main__")
    # At 30 dB only the impulses are left: one symbol in a hundred is hit, and most hits are errors.
    assert float(capsys.readouterr().out.splitlines()[-1].split()[1]) == pytest.approx(0.009, abs=0.001)


def test_a_model_of_ones_own(capsys):
    runpy.run_path(ROOT / "examples/own_model.py", run_name="__main__")
    assert float(capsys.readouterr().out.splitlines()[-1].split()[1]) > 0.85


def test_the_slurm_job_asks_for_one_worker_with_all_its_cores():
    cluster_on = runpy.run_path(ROOT / "examples/slurm_study.py")["cluster_on"]
    with cluster_on("short", scheduler_options={"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}) as cluster:
        script = cluster.job_script()
    assert all(words in script for words in ("-p short", "--cpus-per-task=4", "--nthreads 1"))
