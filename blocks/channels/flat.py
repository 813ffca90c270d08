"""Noise and flat fading."""

import math
from collections.abc import Callable
from typing import Annotated

import torch
from pydantic import Field
from torch import Tensor

from linksim.blocks.base.gain_statistics import STEADY, GainStatistics, clarke
from linksim.blocks.base.limits import Length
from linksim.blocks.base.sionna_adapter.fading import rayleigh_gains
from linksim.simulator.common.errors import LinkError
from linksim.simulator.protocol.medium import SNR, Channel, Decibels, EbN0
from linksim.simulator.protocol.ports import Signal

Coherence = Annotated[
    Length | None, Field(description="symbols per fade; by default a whole frame. Each frame starts a new fade.")
]


class AWGN(Channel, type="awgn"):
    """y = x + n, with circular Gaussian noise."""

    stays_finite = True

    def forward(self, signal: Signal) -> Signal:
        return signal.with_noise(self.noise_variance(signal))

    def gain_statistics(self, uses: int) -> GainStatistics:
        return STEADY


class Rayleigh(Channel, type="rayleigh"):
    """y = h x + n, with h ~ CN(0, 1). The receiver knows h."""

    k_factor, stays_finite = 0.0, True

    def __init__(self, snr_db: SNR = None, coherence: Coherence = None, ebno_db: EbN0 = None) -> None:
        super().__init__(snr_db, ebno_db)
        self.coherence = coherence

    def forward(self, signal: Signal) -> Signal:
        coherence = self.coherence or signal.uses
        gains = rayleigh_gains(len(signal.samples), math.ceil(signal.uses / coherence), signal.samples.device)
        gains = _with_line_of_sight(gains, self.k_factor)
        if 1 < coherence < signal.uses:
            gains = gains.repeat_interleave(coherence, 1)[:, : signal.uses]
        return signal.faded(gains, self.coherence).with_noise(self.noise_variance(signal))

    def gain_statistics(self, uses: int) -> GainStatistics:
        coherence = self.coherence or uses
        return _statistics(lambda first, second: (first // coherence == second // coherence).double(), self.k_factor)


class Rician(Rayleigh, type="rician"):
    """y = h x + n, where h has mean power 1 and a line of sight at phase 0. The receiver knows h.

    - `k_db`: the power of the line of sight over that of the scattered paths.
    """

    def __init__(
        self, snr_db: SNR = None, k_db: Decibels = 6.0, coherence: Coherence = None, ebno_db: EbN0 = None
    ) -> None:
        super().__init__(snr_db, coherence, ebno_db)
        self.k_factor = 10 ** (k_db / 10)


class Doppler(Channel, type="doppler"):
    """Flat fading that changes from symbol to symbol, with Clarke's autocorrelation J0(2 pi doppler lag).

    Each frame starts a new fade. The receiver knows h.

    - `doppler`: the largest Doppler shift times the symbol period.
    - `k_db`: the power of a steady line of sight over that of the scattered paths; by default none.
    """

    MAX_TERMS = 2**26

    def __init__(
        self,
        snr_db: SNR = None,
        doppler: Annotated[float, Field(ge=0, le=0.5)] = 0.01,
        k_db: Decibels | None = None,
        ebno_db: EbN0 = None,
    ) -> None:
        super().__init__(snr_db, ebno_db)
        self.doppler, self.k_factor = doppler, 0.0 if k_db is None else 10 ** (k_db / 10)

    def forward(self, signal: Signal) -> Signal:
        # Gaussian weights on Chebyshev nodes: an exactly Gaussian process, and this many nodes give J0 at every lag.
        count, device = math.ceil(3.5 * self.doppler * signal.uses) + 12, signal.samples.device
        if count * signal.uses > self.MAX_TERMS:
            longest = int(math.sqrt(self.MAX_TERMS / 3.5 / max(self.doppler, 1e-5)) * 0.8)
            raise LinkError(f"at this doppler, keep frames under {longest:,} symbols, not {signal.uses:,}.")
        nodes, times = (torch.arange(n, dtype=torch.float64, device=device) for n in (count, signal.uses))
        phases = torch.outer(((nodes + 0.5) * (math.pi / count)).cos() * (2 * math.pi * self.doppler), times)
        waves = torch.complex(phases.cos().float(), phases.sin().float()) / math.sqrt(count)
        gains = _with_line_of_sight(rayleigh_gains(len(signal.samples), count, device) @ waves, self.k_factor)
        return signal.faded(gains).with_noise(self.noise_variance(signal))

    def gain_statistics(self, uses: int) -> GainStatistics:
        return _statistics(lambda first, second: clarke(self.doppler * (first - second).double()), self.k_factor)


def _statistics(scattered: Callable[[Tensor, Tensor], Tensor], k_factor: float) -> GainStatistics:
    direct = k_factor / (k_factor + 1)
    return GainStatistics(
        lambda first, second: direct + (1 - direct) * scattered(first, second), lambda places: math.sqrt(direct)
    )


def _with_line_of_sight(gains: Tensor, k_factor: float) -> Tensor:
    return (gains + math.sqrt(k_factor)) / math.sqrt(k_factor + 1) if k_factor else gains
