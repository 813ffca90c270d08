import shutil

import pytest
from helpers import ROOT, UNCODED

import linksim
from linksim.simulator.views import curves, figure_files

QUICK = {"evaluate": {"sweep": {"snr_db": [4, 8]}, "stop": {"trials": 5}}, "ber": None}
UNSWEPT = {"evaluate.sweep": {}}
PER_BIT = {"channel": {"type": "awgn", "ebno_db": "$snr_db"}}
HOP = {
    "vars": {"snr_db": 0},
    "ports": {"inputs": ["sent"], "outputs": ["heard"]},
    "blocks": {"noise": {"type": "awgn", "ebno_db": "$snr_db"}},
    "connect": ["sent -> noise -> heard"],
}


@pytest.fixture
def drawn(monkeypatch):
    """The x label and the legend of each curve figure."""
    labels = []

    def render(name, draw):
        draw(figure := figure_files.Figure())
        legend = [text.get_text() for legend in figure.legends for text in legend.get_texts()]
        labels.append((figure.axes[0].get_xlabel(), legend))
        return {}

    monkeypatch.setattr(curves, "render", render)
    return labels


@pytest.mark.parametrize(
    ("overrides", "label"),
    [
        ({}, "SNR (dB)"),
        (PER_BIT, "Eb/N0 (dB)"),
        ({"vars.x": 0, "channel.snr_db": "$x", "evaluate.sweep": {"x": [4, 8]}}, "SNR (dB)"),
        (PER_BIT | UNSWEPT | {"grid": {"snr_db": [4, 8]}}, "Eb/N0 (dB)"),
        (UNSWEPT | {"channel": {"type": "awgn"}, "grid": {"channel.ebno_db": [4, 8]}}, "Eb/N0 (dB)"),
        ({"subgraphs.hop": HOP, "channel": {"type": "hop", "snr_db": "$snr_db"}}, "Eb/N0 (dB)"),
        (
            UNSWEPT | {"subgraphs.hop": HOP, "channel": {"type": "hop"}, "grid": {"channel.snr_db": [4, 8]}},
            "Eb/N0 (dB)",
        ),
    ],
    ids=["snr", "ebno", "any name", "grid", "grid of a path", "subgraph", "grid into a subgraph"],
)
def test_an_axis_is_named_by_what_reads_the_variable(overrides, label, drawn):
    results = linksim.run(UNCODED, QUICK | overrides, out="out")
    assert drawn.pop()[0] == label
    results._repr_html_()
    linksim.load_results("out").over_seeds().figures()
    assert [found for found, _ in drawn[-2:]] == [label, label]


def test_cases_that_differ_say_so_in_the_legend(drawn):
    linksim.run(UNCODED, QUICK | {"cases": {"a": {}, "b": PER_BIT}}).figures()
    assert drawn == [("SNR or Eb/N0 (dB)", ["a (SNR)", "b (Eb/N0)"])]


def test_an_old_folder_knows_its_axis():
    shutil.copytree(ROOT / "tests/stored/0.2.0_finished", "old")
    assert linksim.load_results("old").axes() == {"snr_db": {"": "SNR"}}


def test_compare_keeps_the_two_quantities_apart(drawn):
    for name, overrides in (("symbol", {}), ("bit", PER_BIT), ("other bit", PER_BIT | {"order": 4})):
        linksim.run(UNCODED, QUICK | overrides, out=name)
    linksim.compare(["bit", "other bit"], "both")
    linksim.load_results("both").figures()
    assert [label for label, _ in drawn[-2:]] == ["Eb/N0 (dB)"] * 2
    for other in ("bit", "both"):
        with pytest.raises(linksim.LinkError, match=f"snr_db is SNR in symbol; Eb/N0 in {other}"):
            linksim.compare(["symbol", other])
