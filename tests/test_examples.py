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
