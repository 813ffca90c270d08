import pytest

from linksim.simulator.training.trainer import Trainer
from linksim.simulator.views import run_figures


@pytest.fixture
def steps(monkeypatch):
    """The number of each training step that is taken. Figures are skipped."""
    taken, take_step = [], Trainer.take_step
    monkeypatch.setattr(Trainer, "take_step", lambda self: taken.append(self.step) or take_step(self))
    monkeypatch.setattr(run_figures, "run_figures", lambda *arguments: {})
    monkeypatch.setattr(run_figures, "block_files", lambda *arguments, figures: {})
    return taken
