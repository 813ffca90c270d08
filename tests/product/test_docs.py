"""The examples in the docs run as they stand, at a small size."""

import re
import runpy
import shlex
from pathlib import Path

import numpy as np
import pytest
from helpers import ROOT
from matplotlib.figure import Figure

import linksim
from linksim.blocks.data import datasets, splits
from linksim.simulator.language.settings import Stop
from linksim.simulator.language.study import Study
from linksim.simulator.protocol import registry

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def snippets(page):
    return re.findall(r"```(yaml|python|sh)\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


@pytest.fixture
def small(monkeypatch):
    """Two steps, a few trials, two members of a study, and noise in place of CIFAR-10. Figures are tested elsewhere."""
    images = np.random.default_rng(0).integers(256, size=(50, 3, 32, 32), dtype=np.uint8)
    stand_in, load = splits._completed({"train": (images, np.arange(50) % 10)}), datasets.load
    monkeypatch.setattr(datasets, "load", lambda name, root: stand_in if name == "cifar10" else load(name, root))
    init = Study.__init__

    def shrunk(self, *arguments):
        init(self, *arguments)
        self.members = self.members[:1] + self.members[1:][-1:]
        for member in self.members:
            member.seeds, settings = member.seeds[:1], member.flowgraph
            settings.points, settings.candidates = settings.points[:2], settings.candidates[:2]
            settings.evaluate.stop = Stop(trials=20)
            if settings.train:
                settings.train.steps, settings.train.epochs, settings.train.batch = 2, None, 8

    monkeypatch.setattr(Study, "__init__", shrunk)
    monkeypatch.setattr(Figure, "savefig", lambda *arguments, **options: None)
    monkeypatch.setattr(registry, "_users", {})


@pytest.mark.parametrize("page", [*filter(snippets, PAGES)], ids=lambda page: page.name)
def test_a_page_can_be_followed_from_top_to_bottom(page, small, cli, capsys):
    for language, text in snippets(page):
        named = re.match(r"# (\w+\.\w+)\n", text)
        Path(name := named[1] if named else f"example.{language}").write_text(text)
        if language == "yaml":
            assert linksim.run(name).rows
        elif language == "python" and not named:
            runpy.run_path(name, run_name="__main__")
            assert re.search(r"0\.\d+", capsys.readouterr().out)
        for line in re.findall(r"^linksim (.*)", text, re.MULTILINE):
            # Other processes would run at full size.
            result = cli(*shlex.split(re.sub(r"--jobs \d+| > .*", "", line), comments=True))
            assert result.exit_code == 0, (line, result.stderr)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\(([^)#:]+)[)#]", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
