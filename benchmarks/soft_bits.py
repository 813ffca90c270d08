"""Exact LLRs of QAM."""

import komm
import numpy as np
import torch
from sionna.phy import mapping
from timing import DEVICE, at_best, report, require

from linksim import Signal, blocks

BATCHES = [4**power for power in range(3, 11)]


def compare(order: int, snr_db: float) -> None:
    bits, variance, modulator = order.bit_length() - 1, 10 ** (-snr_db / 10), blocks.QAM(order).to(DEVICE)
    samples = blocks.AWGN(snr_db)(modulator(torch.randint(order, (1, 8 * BATCHES[-1]), device=DEVICE))).samples
    demodulator, demapper = blocks.SoftDemodulator(modulator), mapping.Demapper("app", "qam", bits)
    known, array = torch.tensor(variance, device=DEVICE), samples[0].cpu().numpy().astype(complex)
    # komm's points in the order of linksim's labels, so that both give the same bits.
    constellation = komm.Constellation(modulator.points.numpy().astype(complex))
    labels = komm.NaturalLabeling(bits)
    makers = {
        "linksim": lambda batch: demodulator(Signal(samples[:, :batch], noise_variance=variance)).values[0],
        "Sionna": lambda batch: demapper(samples[:, :batch], known)[0],
        "komm": lambda batch: -labels.marginalize(constellation.posteriors(array[:batch], variance)),
    }
    values = {name: torch.as_tensor(make(4096)).cpu().numpy() for name, make in makers.items()}
    for name in ("Sionna", "komm"):
        require(np.allclose(values["linksim"], values[name], 1e-4, 1e-3), f"the LLRs differ from {name}'s")
    timings = {
        name: at_best(lambda batch, make=make: make(batch)[-1], BATCHES, compiled=name == "Sionna")
        for name, make in makers.items()
    }
    report(f"Exact LLRs of {order}-QAM, M symbols/s", timings.pop("linksim"), timings)


def main() -> None:
    compare(64, 15)
    compare(256, 20)
