import pytest
from helpers import UNCODED

import linksim
from linksim.simulator.views import curves, figure_files


@pytest.mark.parametrize("channel", ["awgn", "phase_noise"])
def test_a_noiseless_point_is_a_level_and_the_axis_stays(channel, monkeypatch):
    figures = []
    monkeypatch.setattr(curves, "render", lambda name, draw: figures.append(draw) or {})
    evaluate = {"sweep": {"snr_db": [4, 8, "noiseless"]}, "stop": {"trials": 20}}
    results = linksim.run(UNCODED, {"evaluate": evaluate, "ber": None, "channel.type": channel}, out="out")
    figures[0](figure := figure_files.Figure())
    (axes,), row = figure.axes, results.row("ser", snr_db="noiseless")
    assert axes.get_xlabel() == "SNR (dB)"
    assert list(axes.containers[0][0].get_xdata()) == [4, 8]
    assert [line.get_ydata()[0] for line in axes.lines if line.get_linestyle() == ":"] == [row.value or row.high]
    assert ("noiseless" if row.value else "noiseless: upper limit") in [
        text.get_text() for text in figure.legends[0].texts
    ]
