"""The power is the budget on the examples that are sent, however few they are."""

import numpy as np
import pytest
from helpers import BRIEF, TOIB, WSDC

import linksim


@pytest.fixture
def few_images():
    random, labels = np.random.default_rng(0), np.arange(400) % 8
    np.savez("few.npz", x=(random.random((8, 6, 6))[labels] + random.random((400, 6, 6))) / 2, y=labels)
    return BRIEF | {"dataset": "few.npz", "train.steps": 15}


RELAYED = {
    "blocks.hop": {"type": "rayleigh", "snr_db": "$snr_db"},
    "blocks.relay": {"type": "normalize_power"},
    "rewire": ["mod -> hop -> relay -> channel"],
    "evaluate.sweep.snr_db": [-5, 20],
    "evaluate.stop.trials": 300,
}


@pytest.mark.parametrize(
    ("flowgraph", "change"),
    [
        (WSDC, {}),
        (WSDC, {"order": 256, "run.seed": 3}),
        (WSDC, {"mod.trainable": True, "evaluate.split": "validation"}),
        (WSDC, RELAYED),
        (
            WSDC,
            {
                "evaluate.choose": {"by": "accuracy", "among": {"kind": ["awgn", "rician"]}},
                "vars.kind": "awgn",
                "channel.type": "$kind",
            },
        ),
        (TOIB, {"superpose.per": "average", "source.pairing": "same_image"}),
        (TOIB, {"mod.type": "qam", "encoder.sample": True}),
        (TOIB, {"mod.type": "qam", "superpose.type": "time_sharing"}),
    ],
    ids=range(8),
)
def test_a_learned_link_on_400_images(flowgraph, change, few_images):
    powers = [row.value for row in linksim.run(flowgraph, few_images | change).select("tx_power")]
    assert powers == pytest.approx([1] * len(powers), abs=1e-5)


def test_more_passes_give_what_a_run_from_the_start_gives(few_images):
    settings = few_images | RELAYED
    linksim.run(WSDC, settings, out="out")
    longer = settings | {"evaluate.stop.trials": 600}
    assert linksim.run(WSDC, longer, out="out").rows == linksim.run(WSDC, longer).rows
