"""Variables that change on one trained link."""

import pytest
import torch
from helpers import BRIEF, TOIB, UNCODED, WSDC, error_of
from torch import nn

import linksim
from linksim import Block, Features, Mean, RunTime, blocks

SEEN = []


class Adaptive(Block, type="test_adaptive"):
    def __init__(self, snr_db: float) -> None:
        super().__init__()
        self.level, self.slope = snr_db / 10, nn.Parameter(torch.zeros(()))

    def forward(self, features: Features) -> Features:
        SEEN.append((self.training, round(self.level * 10, 6), self.slope.item()))
        return features * (1 + self.slope * self.level)


class Marked(Adaptive, type="test_marked"):
    def __init__(self, snr_db: RunTime[float]) -> None:
        Block.__init__(self)
        self.snr_db, self.slope = snr_db, nn.Parameter(torch.zeros(()))

    @property
    def level(self):
        return self.snr_db / 10


class Dropping(Block, type="test_dropping"):
    def __init__(self, rate: float = 0.0, start: float = 1.0) -> None:
        super().__init__()
        self.dropout, self.factor = nn.Dropout(rate), nn.Parameter(torch.tensor(start))

    def forward(self, features: Features) -> Features:
        return self.dropout(features) * self.factor


class Judge(Block, type="test_judge"):
    def __init__(self, scale: float) -> None:
        super().__init__()
        self.scale, self.network = scale, nn.Linear(64, 1).requires_grad_(False)

    def forward(self, features: Features) -> Mean:
        return Mean(self.scale * self.network(features).mean((1, 2)))


def before_the_decoder(spec):
    return BRIEF | {"blocks.mine": spec, "rewire": ["lookup -> mine -> decoder"]}


@pytest.mark.parametrize("kind", ["test_adaptive", "test_marked"])
def test_a_learned_block_reads_the_snr_with_its_trained_weights(kind):
    settings = before_the_decoder({"type": kind, "snr_db": "$snr_db"}) | {"evaluate.sweep.snr_db": [1, 19]}
    SEEN.clear()
    results = linksim.run(WSDC, settings | {"train.vary.snr_db": {"from": 2, "to": 9}})
    trained = results.link["mine"].slope.item()
    assert trained
    assert SEEN[-2:] == [(False, 1, trained), (False, 19, trained)]
    assert len({snr_db for training, snr_db, _ in SEEN if training and 2 <= snr_db <= 9}) == 3


def test_sweeping_and_varying_the_snr_constructs_no_block(monkeypatch):
    made, construct = [], blocks.Rayleigh.build
    monkeypatch.setattr(blocks.Rayleigh, "build", lambda self, signal: made.append(construct(self, signal)))
    linksim.run(TOIB, BRIEF | {"evaluate.sweep.snr_db": [0, 5, 10], "train.vary.snr_db": {"from": 0, "to": 9}})
    assert len(made) == 2


@pytest.mark.parametrize("parameter", ["rate", "start"])
def test_what_acts_in_training_alone_cannot_be_swept(parameter):
    swept = {"vars.x": 0.1, "evaluate.sweep.x": [0.1, 0.5]}
    assert "under grid" in error_of(WSDC, before_the_decoder({"type": "test_dropping", parameter: "$x"}) | swept)


def test_a_frozen_network_is_not_learned():
    judged = {"vars.x": 1, "blocks.judge": {"type": "test_judge", "scale": "$x"}, "rewire": ["lookup -> judge"]}
    results = linksim.run(WSDC, BRIEF | judged | {"evaluate.sweep.x": [1, 3]})
    assert results.value("judge", x=3) == pytest.approx(3 * results.value("judge", x=1))


def test_a_subclass_that_may_work_something_out_from_the_snr_is_made_anew():
    class Cached(blocks.AWGN, type="test_cached"):
        def build(self, signal):
            self.variance = self.noise_variance(signal)

        def forward(self, signal: linksim.Signal) -> linksim.Signal:
            return signal.with_noise(self.variance)

    sweep = {"evaluate": {"sweep": {"snr_db": [3, 12]}, "stop": {"trials": 20}}}
    assert linksim.run(UNCODED, sweep | {"channel.type": "test_cached"}).rows == linksim.run(UNCODED, sweep).rows


def test_a_hierarchical_type_can_be_swept():
    hop = {
        "ports": {"inputs": ["a"], "outputs": ["b"]},
        "blocks": {"c": {"type": "rayleigh", "snr_db": 10}},
        "connect": ["a -> c -> b"],
    }
    clean = hop | {"blocks": {"c": {"type": "awgn", "snr_db": 10}}}
    settings = {"subgraphs": {"faded": hop, "clean": clean}, "vars.kind": "clean", "channel": {"type": "$kind"}}
    results = linksim.run(UNCODED, settings | {"evaluate": {"sweep": {"kind": ["clean", "faded"]}}})
    assert [row.value for row in results.select("ser")] == pytest.approx([0.222, 0.361], abs=0.01)
