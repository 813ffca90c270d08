"""The examples in the docs run as they stand, at a small size, and print what they should."""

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
from linksim.simulator.runs.results import Results

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# A number that an example prints by itself, by the words in the example that decide it.
THEORY = {'"order": 64': 0.0503, "blocks.Rayleigh(snr_db=20)": 0.0599}


def snippets(page):
    return re.findall(r"```(yaml|python|sh)\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


@pytest.fixture
def small(monkeypatch):
    """Two steps, a few trials, two members of a study, and noise in place of CIFAR-10. Figures are tested elsewhere."""
    images = np.random.default_rng(0).integers(256, size=(50, 3, 32, 32), dtype=np.uint8)
    stand_in, load = splits.split_by_position(images, np.arange(50) % 10, list("0123456789")), datasets.load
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


@pytest.fixture
def rows(monkeypatch):
    """Those of all results that are made meanwhile."""
    found, init = [], Results.__init__

    def noting(self, rows, *arguments, **options):
        found.extend(rows)
        init(self, rows, *arguments, **options)

    monkeypatch.setattr(Results, "__init__", noting)
    return found


def check_printed(printed, example, rows):
    assert bool(printed) == ("print(" in example)
    alone = [float(number) for number in re.findall(r"^(?:tensor\()?(\d\.\d+)\)?$", printed, re.MULTILINE)]
    expected = [value for words, value in THEORY.items() if words in example]
    assert alone == pytest.approx(expected, rel=0.2), "THEORY needs each number that an example prints by itself."
    if "linksim.run(" in example and printed:
        measured = [row.value for row in rows if row.low < row.high]
        shown = [float(number) for number in re.findall(r"\d+\.\d+(?:e-\d+)?", printed)]
        assert np.isclose(np.array(shown)[:, None], measured, rtol=1e-3, atol=0).any()


@pytest.mark.parametrize("page", [*filter(snippets, PAGES)], ids=lambda page: page.name)
def test_a_page_can_be_followed_from_top_to_bottom(page, small, rows, cli, capsys):
    for language, text in snippets(page):
        named = re.match(r"# (\w+\.\w+)\n", text)
        Path(name := named[1] if named else f"example.{language}").write_text(text)
        if language == "yaml":
            assert linksim.run(name).rows
        elif language == "python" and not named:
            earlier = len(rows)
            runpy.run_path(name, run_name="__main__")
            check_printed(capsys.readouterr().out, text, rows[earlier:])
        for line in re.findall(r"^linksim (.*)", text, re.MULTILINE):
            # Other processes would run at full size.
            result = cli(*shlex.split(re.sub(r"--jobs \d+| > .*", "", line), comments=True))
            assert result.exit_code == 0, (line, result.stderr)
    assert [row for row in rows if row.value < row.low - 1e-9 or not row.value <= row.high + 1e-9] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\(([^)#:]+)[)#]", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
