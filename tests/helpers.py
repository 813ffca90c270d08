from pathlib import Path

import numpy as np
import pytest

import linksim

ROOT = Path(__file__).parent.parent
TOIB, WSDC, UNCODED = "toib_2user_rayleigh", "wsdc_16qam_awgn", "uncoded_qam"
BRIEF = {"train.steps": 3, "evaluate.stop.trials": 1, "evaluate.sweep.snr_db": [10]}


def uncoded(snr_db, frames=2000, seed=0, **overrides):
    """One point of the uncoded link. In a key, __ stands for a dot."""
    given = {key.replace("__", "."): value for key, value in overrides.items()}
    sweep = {"evaluate.sweep.snr_db": [snr_db], "evaluate.stop": {"trials": frames}}
    return linksim.run(UNCODED, sweep | given, seed=seed, device="cpu")


def assert_near(row, expected):
    """Within twice the 95% interval, which itself must be tight enough to tell."""
    assert row.value - 2 * (row.value - row.low) <= expected <= row.value + 2 * (row.high - row.value)
    assert row.high - row.low < 0.2 * expected


def error_of(flowgraph, overrides=()):
    with pytest.raises(linksim.LinkError) as caught:
        linksim.check(flowgraph, overrides)
    return str(caught.value)


def write_cifar(folder):
    """Files in CIFAR-10's layout. Each image is one colour, which gives its label and its position."""
    folder.mkdir(parents=True)
    for number, name in enumerate([*(f"data_batch_{n}.bin" for n in range(1, 6)), "test_batch.bin"]):
        records = np.zeros((10_000, 3073), np.uint8)
        records[:, 0] = np.arange(10_000) % 10
        records[:, 1:1025] = 25 * records[:, :1]
        records[:, 1025:2049] = number
        records[:, 2049:] = (np.arange(10_000) // 1000)[:, None]
        records.tofile(folder / name)
