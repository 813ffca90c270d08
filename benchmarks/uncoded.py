"""Uncoded links, from the source to the count of symbol errors. Under Rayleigh, each symbol has a fade of its own."""

import math
import subprocess
from pathlib import Path
from typing import NamedTuple

import commpy.modulation
import komm
import numpy as np
import torch
from sionna.phy import channel, mapping
from timing import DEVICE, Step, Timing, at_best, excess_errors, report, require, timed_run

FRAME = 256
BATCHES = [4**power for power in range(4, 13)]


class Chain(NamedTuple):
    scheme: str
    order: int
    channel: str
    snr_db: float

    @property
    def variance(self) -> float:
        return 10 ** (-self.snr_db / 10)


CHAINS = [
    *(Chain("qam", 4**bits, "awgn", 6 * bits - 2) for bits in range(1, 6)),
    Chain("qam", 16, "rayleigh", 20),
    Chain("qam", 256, "rayleigh", 30),
    Chain("psk", 8, "awgn", 10),
    Chain("psk", 8, "rayleigh", 20),
]


def numpy_chain(chain: Chain, points: np.ndarray, decide) -> Step:
    random = np.random.Generator(np.random.SFC64(0))
    noise = komm.GaussianChannel(np.mean(np.abs(points) ** 2) * chain.variance, rng=random)

    def step(batch: int) -> int:
        sent = random.integers(chain.order, size=batch)
        if chain.channel == "awgn":
            return np.count_nonzero(sent != decide(noise.transmit(points[sent])))
        gains = random.normal(0, math.sqrt(0.5), 2 * batch).view(complex)
        return np.count_nonzero(sent != decide(noise.transmit(gains * points[sent]) / gains))

    return step


def with_komm(chain: Chain) -> Step:
    constellation = (komm.QAMConstellation if chain.scheme == "qam" else komm.PSKConstellation)(chain.order)
    return numpy_chain(chain, constellation.matrix.ravel(), constellation.closest_indices)


def with_commpy(chain: Chain) -> Step:
    modem = (commpy.modulation.QAMModem if chain.scheme == "qam" else commpy.modulation.PSKModem)(chain.order)
    weights = 2 ** np.arange(modem.num_bits_symbol)[::-1]
    return numpy_chain(
        chain, modem.constellation, lambda heard: modem.demodulate(heard, "hard").reshape(len(heard), -1) @ weights
    )


def with_sionna(chain: Chain) -> Step:
    bits, options = int(math.log2(chain.order)), {"device": f"{DEVICE}:0" if DEVICE == "cuda" else DEVICE}
    ring = np.exp(2j * np.pi * np.arange(chain.order) / chain.order) if chain.scheme == "psk" else None
    constellation = mapping.Constellation("qam" if ring is None else "custom", bits, ring, **options)
    points, noise = constellation(), channel.AWGN(**options)
    fading = channel.GenerateFlatFadingChannel(1, 1, **options)
    decide = mapping.SymbolDemapper(constellation=constellation, hard_out=True, **options)
    variance = torch.tensor(chain.variance, device=DEVICE)

    def step(batch: int) -> torch.Tensor:
        sent = torch.randint(chain.order, (batch,), device=DEVICE)
        if chain.channel == "awgn":
            return (sent != decide(noise(points[sent], variance), variance)).sum()
        gains = fading(batch).flatten()
        return (sent != decide(noise(gains * points[sent], variance) / gains, variance)).sum()

    return step


def time_gnu_radio(chain: Chain, symbols: int = 2**24) -> dict[str, Timing]:
    python = Path("/usr/bin/python3")
    absent = not python.exists() or subprocess.run([python, "-c", "import gnuradio"], capture_output=True).returncode
    if absent or chain.order > 256:  # Its symbols are bytes.
        return {}
    command = [python, Path(__file__).with_name("gnu_radio_chain.py"), *map(str, (*chain, symbols))]
    elapsed, errors = map(float, subprocess.run(command, check=True, capture_output=True).stdout.split()[-2:])
    return {"GNU Radio": Timing(symbols / elapsed, symbols, errors)}


def main() -> None:
    for chain in CHAINS:
        peers = {"komm": at_best(with_komm(chain), BATCHES), **time_gnu_radio(chain)}
        peers["Sionna"] = at_best(with_sionna(chain), BATCHES, compiled=True)
        peers["CommPy"] = at_best(with_commpy(chain), BATCHES[:4])
        settings = {"mod.type": chain.scheme, "order": chain.order, "channel.type": chain.channel, "ber": None}
        settings |= {"evaluate.sweep.snr_db": chain.snr_db} | (
            {"channel.coherence": 1} if "ray" in chain.channel else {}
        )
        ours = timed_run("uncoded_qam", settings, "ser", FRAME)
        for name, theirs in peers.items():
            require(abs(excess_errors(ours, theirs)) < 5, f"the SER of {chain} differs from {name}'s")
        report(f"{chain.order}-{chain.scheme.upper()}, {chain.channel}, M symbols/s", ours, peers)
