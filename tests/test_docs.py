"""The examples in the docs run as they stand."""

import re
import shlex
from pathlib import Path

import pytest
from helpers import ROOT

import linksim


def snippets(language, *pages):
    texts = [(ROOT / page).read_text(encoding="utf-8") for page in pages]
    return [each for text in texts for each in re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)]


@pytest.mark.parametrize("text", snippets("yaml", "README.md", "docs/flowgraphs.md"), ids=len)
def test_a_flowgraph_in_the_docs_passes_its_checks(text):
    Path("example.yaml").write_text(text)
    assert "channel uses per example" in linksim.show("example.yaml")


@pytest.mark.parametrize("code", snippets("python", "docs/python.md"), ids=len)
def test_python_in_the_docs_runs(code, capsys):
    exec(code, {"__name__": "__main__"})
    assert re.search(r"0\.\d+", capsys.readouterr().out)


@pytest.mark.parametrize("line", "".join(snippets("sh", "docs/flowgraphs.md")).splitlines())
def test_a_command_in_the_docs_runs(line, cli):
    assert cli(*shlex.split(line)[1:]).exit_code == 0


@pytest.mark.parametrize("page", [ROOT / "README.md", *(ROOT / "docs").glob("*.md")], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\(([^)#:]+)[)#]", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
