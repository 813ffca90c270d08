"""Noise and flat fading."""

import math

from linksim.blocks.sionna_adapter import rayleigh_gains
from linksim.blocks.sizes import Length
from linksim.simulator.block import Channel, Decibels
from linksim.simulator.ports import Signal

_SNR_HELP = """
    - `snr_db`: Es/N0, the transmit budget over the noise variance per complex use.
    - `ebno_db`: Eb/N0, in place of `snr_db`, for a digital signal.
    """
_FADING_HELP = f"""
    - `coherence`: symbols per fade; by default a whole frame. Each frame starts a new fade.{_SNR_HELP}"""


class AWGN(Channel, type="awgn"):
    __doc__ = f"""y = x + n, with circular Gaussian noise.
    {_SNR_HELP}"""

    def forward(self, signal: Signal) -> Signal:
        return signal.with_noise(self.noise_variance(signal))


class Rayleigh(Channel, type="rayleigh"):
    __doc__ = f"""y = h x + n, with h ~ CN(0, 1). The receiver knows h.
    {_FADING_HELP}"""

    k_factor = 0.0

    def __init__(
        self, snr_db: Decibels | None = None, coherence: Length | None = None, ebno_db: Decibels | None = None
    ) -> None:
        super().__init__(snr_db, ebno_db)
        self.coherence = coherence

    def forward(self, signal: Signal) -> Signal:
        coherence = self.coherence or signal.uses
        gains = rayleigh_gains(len(signal.samples), math.ceil(signal.uses / coherence), signal.samples.device)
        if self.k_factor:
            gains = (gains + math.sqrt(self.k_factor)) / math.sqrt(self.k_factor + 1)
        if 1 < coherence < signal.uses:
            gains = gains.repeat_interleave(coherence, 1)[:, : signal.uses]
        return signal.scaled(gains).with_noise(self.noise_variance(signal))


class Rician(Rayleigh, type="rician"):
    __doc__ = f"""y = h x + n, where h has mean power 1 and a line of sight at phase 0. The receiver knows h.

    - `k_db`: the power of the line of sight over that of the scattered paths.{_FADING_HELP}"""

    def __init__(
        self,
        snr_db: Decibels | None = None,
        k_db: Decibels = 6.0,
        coherence: Length | None = None,
        ebno_db: Decibels | None = None,
    ) -> None:
        super().__init__(snr_db, coherence, ebno_db)
        self.k_factor = 10 ** (k_db / 10)
