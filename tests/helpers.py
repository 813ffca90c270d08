from pathlib import Path

import numpy as np
import pytest

import linksim
from linksim import Bits, blocks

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


REGROUPED = {
    "blocks.to_bits": {"type": "index_to_bits"},
    "blocks.to_symbols": {"type": "bits_to_index", "of": "mod"},
    "blocks.from_symbols": {"type": "index_to_bits", "of": "to_symbols"},
    "blocks.from_bits": {"type": "bits_to_index", "of": "vq"},
    "shaping.target": "index",
    "rewire": [
        "vq -> to_bits -> to_symbols -> mod",
        "demod -> from_symbols -> from_bits -> lookup",
        "to_symbols, demod -> ser",
    ],
}


UPLINK = {
    "superpose": None,
    "channel": {"type": "rayleigh", "snr_db": "noiseless"},
    "blocks.air": {"type": "uplink", "snr_db": "$snr_db", "gains_db": [0, -12]},
    "sic.of": "air",
    "rewire": ["mod -> channel -> air -> sic"],
}


CLEAN = """\
# Débit: a comment with accents
vars: {order: 16, snr_db: 10}
blocks:
  source:  {type: random_indices, size: $order, symbols: 100}
  mod:     {type: qam, order: $order}
  channel: {type: awgn, snr_db: $snr_db}
  demod:   {type: demodulator, of: mod}
  ser:     {type: symbol_error_rate}
connect:
  - source -> mod -> channel -> demod
  - source, demod -> ser
evaluate:
  sweep: {snr_db: [5, 10]}
  stop: {trials: 50}
"""


MODEMS = [(blocks.PSK, order) for order in (2, 4, 8, 16, 32, 64)] + [(blocks.QAM, 2**bits) for bits in range(2, 13)]


def through(code, modulator, bits, channel=lambda signal: signal):
    signal = channel(modulator(blocks.BitsToIndex(modulator)(code(Bits(bits, uniform=True)))))
    return blocks.ChannelDecoder(code)(blocks.SoftDemodulator(modulator)(signal)).values
