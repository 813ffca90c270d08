import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest
from helpers import BRIEF, UNCODED, WSDC

import linksim
from linksim.simulator.protocol import registry
from linksim.simulator.storage import fingerprints, linksim_source, user_code
from linksim.simulator.storage.libraries import is_installed

PLUGIN = """
import functools, numpy as np, safetensors.numpy, torch
from linksim import Channel, Signal
def read(): return float(np.load("level.npy"))
kept = functools.cache(read)
{module}
class Level(Channel, type="test_level"):
    def __init__(self, path: str = "") -> None:
        super().__init__(0)
        {constructor}
    def build(self, signal):
        {build}
    def forward(self, signal: Signal) -> Signal:
        return signal.with_noise({forward})
"""
PARTS = {"module": "", "constructor": "pass", "build": "pass", "forward": "self.level"}
READERS = {
    "import": {"module": "LEVEL = read()", "forward": "LEVEL"},
    "constructor": {"constructor": "self.level = float(open('level.txt').read())"},
    "cached": {"constructor": "self.level = kept()"},
    "build": {"build": "self.level = read()"},
    "forward": {"forward": "read()"},
    "after the checks": {"forward": "read() if len(signal.samples) > 12 else 0.1"},
    "native code": {"constructor": "self.level = float(safetensors.numpy.load_file(path)['level'][0])"},
}


def set_level(level):
    import safetensors.numpy

    np.save("level.npy", level)
    Path("level.txt").write_text(str(level))
    safetensors.numpy.save_file({"level": np.array([level])}, "level.safetensors")


@pytest.fixture
def load(monkeypatch):
    """Loads the plugin anew, as each command would."""
    monkeypatch.setattr(registry, "plugin_files", {})

    def loaded(reader):
        Path("mine.py").write_text(PLUGIN.format(**PARTS | READERS[reader]))
        assert registry.load_plugin("mine.py") is None
        return {"channel": {"type": "test_level", "path": "level.safetensors" if reader == "native code" else ""}}

    return loaded


@pytest.mark.parametrize("reader", READERS)
def test_counts_last_as_long_as_the_files_that_a_block_reads(reader, load, steps):
    for level, reused in ((0.1, False), (0.1, True), (1e-4, False)):
        set_level(level)
        heard = []
        settings = load(reader) | {"evaluate": {"stop": {"trials": 50}}}
        results = linksim.run(UNCODED, settings, out="out", on_event=heard.append)
        assert (results.value("ser") > 0.1) == (level == 0.1)
        assert any("Using the stored counts" in getattr(event, "text", "") for event in heard) == reused


@pytest.mark.parametrize("reader", ["import", "after the checks"])
def test_so_do_weights(reader, load, steps):
    for level, trainings in ((0.1, 1), (0.1, 1), (0.2, 2)):
        set_level(level)
        linksim.run(WSDC, load(reader) | {"train.steps": 1, "evaluate": {}}, out="out")
        assert len(steps) == trainings
    assert Path("out/previous/1/weights.safetensors").exists()


def test_a_file_that_only_workers_read_counts_too(load, steps):
    for level in (0.1, 1e-4):
        set_level(level)
        settings = load("after the checks") | {"evaluate": {"stop": {"trials": 50}}}
        results = linksim.run(UNCODED, settings, out="out", jobs=2 if level == 0.1 else 1, threads=1, device="cpu")
        assert (results.value("ser") > 0.1) == (level == 0.1)


def test_a_script_may_read_its_file_before_it_imports_linksim():
    script = "import numpy\nLEVEL = float(numpy.load('level.npy'))\n" + PLUGIN.format(**PARTS | {"forward": "LEVEL"})
    script += "import linksim\nfrom linksim.simulator.storage.read_files import files_needed\n"
    script += (
        f"link = linksim.run({UNCODED!r}, ['channel={{type: test_level}}', 'evaluate={{stop: {{trials: 1}}}}']).link\n"
    )
    Path("script.py").write_text(script + "print(*files_needed(link, link.nodes))")
    set_level(0.1)
    assert subprocess.check_output([sys.executable, "script.py"], text=True).split() == ["level.npy"]


def edit(monkeypatch, module):
    texts = linksim_source.sources()
    monkeypatch.setitem(texts, f"linksim.{module}", texts[f"linksim.{module}"] + "\n# edited\n")


def test_an_edit_to_linksim_trains_anew_if_the_training_runs_it(steps, monkeypatch):
    brief = BRIEF | {"train.steps": 1}
    linksim.run(WSDC, brief, out="out")
    for module in ("simulator.views.curves", "simulator.cli", "blocks.coding.polar"):
        edit(monkeypatch, module)
    linksim.run(WSDC, brief, out="out")
    assert len(steps) == 1
    for count, module in enumerate(("blocks.modulation.constellations", "simulator.training.trainer"), 2):
        edit(monkeypatch, module)
        linksim.run(WSDC, brief, out="out")
        assert len(steps) == count
    edit(monkeypatch, "simulator.training.trainer")
    monkeypatch.setitem(fingerprints.versions(), "linksim", "99")
    linksim.run(WSDC, brief, out="out")
    assert len(steps) == 3
    assert len(list(Path("out/previous").glob("*/weights.safetensors"))) == 2


def test_a_checkpoint_from_before_an_edit_is_set_aside(steps, monkeypatch):
    cancel = threading.Event()
    with pytest.raises(linksim.Cancelled):
        linksim.run(WSDC, BRIEF, out="out", cancel=cancel, on_event=lambda event: steps and cancel.set())
    edit(monkeypatch, "blocks.channels.flat")
    linksim.run(WSDC, BRIEF, out="out")
    assert steps == [0, 0, 1, 2]
    assert list(Path("out/previous/1").glob("checkpoint*"))


def test_a_library_beside_the_users_files_is_not_their_code(monkeypatch):
    files = {
        "a_library/__init__.py": "",
        "a_library-1.dist-info/RECORD": "a_library/__init__.py,,\n",
        "a_project.py": "import a_library",
        "a_project-1.dist-info/RECORD": "__editable__.a_project-1.pth,,\n",
    }
    for name, text in files.items():
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(text)
    monkeypatch.syspath_prepend(Path.cwd())
    assert list(user_code.own_modules("a_project")) == ["a_project"]
    assert not is_installed(Path("a_project.py"))
    assert is_installed(Path("module/lib/python3.11/site-packages/another.py"))
