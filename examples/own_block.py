"""A block of your own, swapped into a shipped flowgraph.

Run this file, or use it as a plugin:
    linksim run uncoded_qam --plugin examples/own_block.py -s channel.type=impulsive
"""

import dataclasses

import torch

import linksim
from linksim import Channel, Signal


class ImpulsiveNoise(Channel, type="impulsive"):
    """White noise, plus rare impulses that the receiver does not know of.

    - `snr_db`: Es/N0 of the white noise alone.
    - `probability`: the chance that an impulse hits a symbol.
    - `strength_db`: an impulse's power over the signal's.
    """

    def __init__(self, snr_db: float, probability: float = 0.01, strength_db: float = 10.0) -> None:
        super().__init__(snr_db)
        self.probability, self.strength = probability, 10 ** (strength_db / 10)

    def forward(self, signal: Signal) -> Signal:
        noisy = signal.with_noise(self.noise_variance(signal))
        hits = torch.rand_like(noisy.samples.real) < self.probability
        impulses = torch.randn_like(noisy.samples) * (self.strength * signal.power) ** 0.5
        return dataclasses.replace(noisy, samples=noisy.samples + hits * impulses)


if __name__ == "__main__":
    print(linksim.run("uncoded_qam", {"channel.type": "impulsive", "evaluate.sweep.snr_db": [10, 20, 30]}))
