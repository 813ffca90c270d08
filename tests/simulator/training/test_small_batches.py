from helpers import BRIEF, WSDC, error_of
from torch import nn

import linksim
from linksim import Features, Logits
from linksim.simulator.protocol import registry


def test_a_batch_too_small_for_batch_norm_is_found_by_check(monkeypatch):
    monkeypatch.setattr(registry, "_users", {})
    layers = nn.Flatten(), nn.Linear(1024, 10), nn.BatchNorm1d(10)
    linksim.module_block("normed", nn.Sequential(*layers), Features, Logits)
    settings = BRIEF | {"decoder": {"type": "normed"}}
    assert "train.batch: 1 is too small a batch for this link. decoder" in error_of(WSDC, settings | {"train.batch": 1})
    assert linksim.run(WSDC, settings | {"train.batch": 2}).history
