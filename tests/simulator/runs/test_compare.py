"""A comparison says when its runs were tested on different examples."""

import shutil

import numpy as np
import pytest
from helpers import ROOT

import linksim
from linksim.simulator.views import run_figures

LINK = {
    "vars": {"dataset": "digits"},
    "blocks": {
        "source": {"type": "dataset", "name": "$dataset"},
        "codec": {"type": "jpeg", "size": 20},
        "picture": {"type": "image_decoder", "of": "codec"},
        "psnr": {"type": "psnr"},
    },
    "connect": ["source.image -> codec -> picture", "picture, source.image -> psnr"],
    "evaluate": {"stop": {"trials": 1}},
}


@pytest.fixture(autouse=True)
def no_figures(monkeypatch):
    monkeypatch.setattr(run_figures, "run_figures", lambda *arguments: {})
    monkeypatch.setattr(run_figures, "block_files", lambda *arguments, figures: {})


def run(out, name, seed=0, **settings):
    if name != "digits":
        np.savez(name, x=np.random.default_rng(seed).random((60, 8, 8)), y=np.arange(60) % 2)
    linksim.run(LINK, {"dataset": name} | settings, out=out)


def cases(*folders):
    return list(dict.fromkeys(row.point["case"] for row in linksim.compare(folders).rows))


def test_the_content_decides_and_not_the_path():
    run("a", "one.npz")
    run("b", "copy.npz")
    run("c", "one.npz", seed=1)
    assert cases("a", "b") == ["a", "b"]
    first, second = cases("a", "c")
    assert first.startswith("a (tested on one.npz, split by content ")
    assert first[1:] != second[1:]


def test_another_split_and_a_study_are_labelled():
    run("a", "digits")
    run("b", "digits", **{"evaluate.split": "validation"})
    run("c", "one.npz", seeds=[0, 1])
    assert "tested on digits validation split" in cases("a", "b")[1]
    assert "tested on one.npz" in cases("a", "c")[1]


def test_runs_by_0_2_0_are_told_by_their_flowgraphs():
    shutil.copytree(ROOT / "tests/stored/0.2.0_finished", "named")
    shutil.copytree(ROOT / "tests/stored/0.2.0_own_finished", "own")
    run("new", "digits")
    run("new own", "mine.npz")
    shutil.move("mine.npz", "mine")
    linksim.run(LINK, {"dataset": "mine"}, out="new own")
    assert cases("named", "new") == ["named", "new"]
    assert cases("named", "own") == ["named (tested on digits)", "own (tested on mine)"]
    assert cases("own", "new own")[0] == "own (tested on mine)"
