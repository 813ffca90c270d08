import csv
import json
import os
import re
import shlex
import shutil
import subprocess
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

import pytest
from helpers import BRIEF, TOIB, UNCODED, WSDC

import linksim

NAMES = ["<script>document.title='hit'</script>", r"$x^2_$ & 50% #1 \input{a} ~", '=1+1, "q"', "[a] </svg><b>", "_é"]
QUICK = {"evaluate": {"sweep": {"snr_db": [-5, 10]}, "stop": {"trials": 50}}}


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.texts.append(data)

    @property
    def images(self):
        return {attributes["alt"] for tag, attributes in self.tags if tag == "img"}


def report(folder):
    return Page(Path(folder, "report.html").read_text(encoding="utf-8"))


@pytest.mark.parametrize(
    ("flowgraph", "figures", "wire"),
    [
        (TOIB, {"accuracy", "cross_accuracy", "cross_accuracy-matrix", "training"}, "Features [32, 2]"),
        (WSDC, {"accuracy", "ser", "perplexity", "constellation", "vq-codewords", "training"}, "Index [16] of 16"),
    ],
)
def test_a_report_holds_everything_and_its_command_repeats_the_run(flowgraph, figures, wire, cli):
    linksim.run(flowgraph, BRIEF, out="my run")
    page = report("my run")
    assert page.images == figures
    assert {wire, "training time", "weights"} <= set(page.texts)
    sources = [each[key] for _, each in page.tags for key in ("src", "href") if key in each]
    assert all(each.startswith("data:image/png;base64,") for each in sources)
    (command,) = (text for text in page.texts if text.startswith("linksim run"))
    words = shlex.split(command)[1:5]  # Any more name the plugins of other tests.
    assert cli(*words, "--out", "again").exit_code == 0
    assert Path("again/results.csv").read_bytes() == Path("my run/results.csv").read_bytes()
    assert b"/MediaBox [ 0 0 252 " in Path("my run/accuracy.pdf").read_bytes()  # 3.5 inches.


@pytest.fixture(scope="module")
def marked_up(tmp_path_factory):
    folder = tmp_path_factory.mktemp("marked up")
    linksim.run(UNCODED, QUICK | {"ber": None, "cases": {name: {} for name in NAMES}}, out=folder)
    return folder


def test_markup_stays_text_in_html_svg_and_csv(marked_up):
    page = report(marked_up)
    assert set(NAMES) <= set(page.texts)
    assert not {"script", "b"} & {tag for tag, _ in page.tags}
    svg = ElementTree.fromstring(linksim.show(marked_up / "resolved.yaml").svg)
    assert set(NAMES) <= set(svg.itertext())
    cells = {line["case"] for line in csv.DictReader((marked_up / "results.csv").read_text("utf-8").splitlines())}
    assert cells == {f"'{name}" if name[0] == "=" else name for name in NAMES}
    assert {row.point["case"] for row in linksim.load_results(marked_up).rows} == set(NAMES)


def test_markup_stays_text_in_latex(marked_up):
    table = (marked_up / "results.tex").read_text("utf-8")
    assert r"\$x\textasciicircum{}2\_\$ \& 50\% \#1 \textbackslash{}input\{a\} \textasciitilde{}" in table
    assert {len(re.split(r"(?<!\\)&", line)) for line in table.splitlines() if line.endswith(r"\\")} == {6}
    assert "$-5$ &" in table


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs LaTeX")
def test_the_table_compiles(marked_up):
    shutil.copy(marked_up / "results.tex", "results.tex")
    Path("paper.tex").write_text(
        r"\documentclass{article}\usepackage{booktabs}\begin{document}\input{results}\end{document}"
    )
    assert subprocess.run(["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "paper"]).returncode == 0


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_a_browser_runs_nothing_from_a_name(marked_up, tmp_path):
    flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking"
    flags += " --disable-component-update --disable-sync --dump-dom" + " --no-sandbox" * (os.geteuid() == 0)
    command = ["chromium", *flags.split(), f"--user-data-dir={tmp_path}/profile", (marked_up / "report.html").as_uri()]
    shown = subprocess.run(command, capture_output=True, text=True, check=True, timeout=120).stdout
    assert "<title>uncoded_qam</title>" in shown
    assert set(NAMES) <= set(Page(shown).texts)


def test_compare_overlays_runs_and_studies(cli):
    first = linksim.run(UNCODED, QUICK, out="a/run")
    linksim.run(UNCODED, QUICK | {"cases": {"psk": {"mod.type": "psk"}}, "seeds": [0, 1]}, out="b/run")
    assert cli("compare", "a/run", "b/run", "--out", "both").exit_code == 0
    both = linksim.load_results("both")
    assert both.value("ser", case="a/run", snr_db=10) == pytest.approx(first.value("ser", snr_db=10))
    assert both.row("ser", case="b/run: psk", snr_db=10).trials == 100
    assert report("both").images == {"ser", "ber"}
    assert "one of the runs" in cli("compare", "a/run", "b/run", "--out", "a/run").stderr
    linksim.run(UNCODED, {"evaluate.sweep": {"order": [4, 16]}}, out="c")
    assert "no axis in common" in cli("compare", "a/run", "c").stderr


def test_show_draws_each_wire_with_its_shape(cli):
    assert cli("show", UNCODED).stdout.splitlines()[:4] == [
        "      source (random_indices)",
        "╭────── Index [256] of 16",
        "├───> mod (qam)",
        "│ ╭──── Signal [256]",
    ]
    assert cli("show", UNCODED, "--svg", "link.svg").exit_code == 0
    texts = list(ElementTree.parse("link.svg").getroot().itertext())
    assert (texts.count("Signal [256]"), texts.count("Index [256] of 16"), texts.count("demod")) == (2, 2, 1)


def test_a_notebook_shows_graphs_and_results():
    results = linksim.run(UNCODED, QUICK)
    assert Page(results._repr_html_()).images == {"ser", "ber"}
    assert "demodulator" in Page(linksim.show(UNCODED)._repr_html_()).texts
    assert "demodulator" in ElementTree.fromstring(results.link._repr_svg_()).itertext()
    frame = results.to_frame()
    assert frame.query("metric == 'ser' and snr_db == 10").value.item() == results.value("ser", snr_db=10)


def test_the_schema_takes_every_shipped_flowgraph_and_refuses_mistakes(cli):
    import jsonschema
    from helpers import ROOT

    from linksim.simulator.language import strict_yaml

    schema = json.loads(cli("schema").stdout)
    jsonschema.Draft7Validator.check_schema(schema)
    validator = jsonschema.Draft7Validator(schema)
    for path in [
        *ROOT.glob("flowgraphs/**/*.yaml"),
        *ROOT.glob("examples/*.yaml"),
        *ROOT.glob("tests/stored/*/*.yaml"),
    ]:
        validator.validate(strict_yaml.parse(path.read_bytes(), str)[0])
    assert validator.is_valid({"blocks": {"a": {"type": "awgn", "snr_db": {"each": [1, "$b"]}}}})
    mistakes = [{"type": "qma"}, {"type": "constellation"}, {"type": "awgn", "snr": 1}, {"type": "tdl", "model": "F"}]
    assert not any(validator.is_valid({"blocks": {"a": each}}) for each in mistakes)
    assert not validator.is_valid({"train": {"steps": "many"}})
