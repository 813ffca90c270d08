"""Spatial multiplexing."""

import dataclasses
import math
from typing import Annotated

import torch
from pydantic import Field
from torch import Tensor

from linksim.blocks.base.limits import Length
from linksim.blocks.base.sionna_adapter.fading import rayleigh_gains
from linksim.simulator.common.errors import LinkError
from linksim.simulator.numerics.randomness import complex_normal
from linksim.simulator.protocol.medium import Channel, Decibels, EbN0
from linksim.simulator.protocol.ports import Signal
from linksim.simulator.protocol.signature import RunTime

Antennas = Annotated[int, Field(ge=1, le=256)]


class MIMO(Channel, type="mimo"):
    """Spatial multiplexing over independent Rayleigh gains, with LMMSE detection.

    A channel use carries `tx` symbols, which share the power. The output has a gain and a variance per symbol again.

    - `tx`: transmit antennas, and streams.
    - `rx`: receive antennas, at least as many.
    - `coherence`: channel uses per fade; by default a whole frame.
    - `pilots`: whether the receiver estimates the gains, by LMMSE, from `tx` more uses per fade.
      By default it knows them.
    - `snr_db`: the total transmit power over the noise variance at each receive antenna.
    - `ebno_db`: Eb/N0, in place of `snr_db`, for a digital signal.
    """

    equalizes = True

    def __init__(
        self,
        snr_db: RunTime[Decibels | None] = None,
        tx: Antennas = 2,
        rx: Antennas = 2,
        coherence: Length | None = None,
        pilots: bool = False,
        ebno_db: EbN0 = None,
    ) -> None:
        super().__init__(snr_db, ebno_db)
        if rx < tx:
            raise LinkError(f"LMMSE separates at most rx = {rx} streams, not tx = {tx}.")
        self.tx, self.rx, self.coherence, self.pilots = tx, rx, coherence, pilots

    def _layout(self, symbols: int) -> tuple[int, int]:
        """The uses that carry data, and the fades."""
        uses = math.ceil(symbols / self.tx)
        return uses, math.ceil(uses / (self.coherence or uses))

    def length_after(self, length: int) -> int:
        uses, fades = self._layout(length)
        return uses + self.pilots * self.tx * fades

    def energy_after(self, energy: Tensor, sent: Signal) -> Tensor:
        uses, fades = self._layout(sent.uses)
        return energy * (uses / sent.uses) + self.pilots * self.tx * fades * sent.power

    def forward(self, signal: Signal) -> Signal:
        (frames, symbols), device = signal.samples.shape, signal.samples.device
        uses, fades = self._layout(symbols)
        span = min(self.coherence or uses, uses)
        # Where the last use is not full, the power that it saves goes to all symbols.
        amplitude = math.sqrt(uses / symbols)
        padded = torch.nn.functional.pad(signal.samples, (0, fades * span * self.tx - symbols))
        sent = padded.view(frames, fades, span, self.tx).mT
        gains = rayleigh_gains(frames, fades * self.rx * self.tx, device).view(frames, fades, self.rx, self.tx)
        noise = self.noise_variance(signal)
        heard = amplitude * gains @ sent + complex_normal(torch.Size([frames, fades, self.rx, span]), noise, device)
        if self.pilots:
            trust = 1 / (1 + noise / signal.power)
            gains = trust * (gains + complex_normal(gains.shape, noise / signal.power, device))
            noise *= 1 + trust  # With the error of the estimate.
        # In double precision: at a high SNR, the error that is left is a small difference.
        known, snr = amplitude * gains.to(torch.complex128), signal.power / noise
        errors = torch.linalg.inv(torch.eye(self.tx, device=device) + snr * known.mH @ known)
        estimates = (snr * errors @ known.mH).to(heard.dtype) @ heard
        missed = errors.diagonal(dim1=2, dim2=3).real[:, :, None].expand(-1, -1, span, -1).flatten(1)[:, :symbols]
        through = signal.scaled((1 - missed).float())
        variance = through.noise_variance + (signal.power * missed * (1 - missed)).float()
        return dataclasses.replace(through, samples=estimates.mT.flatten(1)[:, :symbols], noise_variance=variance)
