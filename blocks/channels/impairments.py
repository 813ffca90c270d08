"""Faults of the radio that the receiver does not know of."""

import dataclasses
import math
from collections.abc import Callable
from typing import Annotated, NamedTuple

import torch
from pydantic import Field
from torch import Tensor

from linksim.blocks.base.gain_statistics import STEADY, GainStatistics
from linksim.blocks.channels.ofdm_waveform import OnWaveform, Oversampling, Subcarriers, Waveform
from linksim.simulator.protocol.header import Header
from linksim.simulator.protocol.medium import SNR, Channel, Decibels, EbN0
from linksim.simulator.protocol.ports import Signal


class Impairment(Channel, OnWaveform):
    is_hardware = distorts = True

    def distort(self, samples: Tensor, power: float) -> Tensor:
        raise NotImplementedError

    def forward(self, signal: Signal) -> Signal:
        samples = self.waveform.symbols(self.distort(self.waveform.of(signal.samples), signal.power), signal.uses)
        distorted = dataclasses.replace(signal, samples=samples, header=self._header(signal, samples))
        return distorted.with_noise(self.noise_variance(signal))

    def _header(self, signal: Signal, distorted: Tensor) -> Header:
        return signal.header

    def _phase_statistics(self, uses: int, of_lag: Callable[[Tensor], Tensor], age: int) -> GainStatistics:
        """For a phase that was 0 `age` samples before the frame, and whose phasor has this correlation.

        An OFDM symbol's gain is the phasor's mean over its samples. The rest leaks between the subcarriers.
        """
        width = min(self.waveform.subcarriers or 1, uses)
        offsets = torch.arange(1 - width, width, dtype=torch.float64, device="cpu")

        def averaged(symbols: Tensor, offsets: Tensor, weights: Tensor) -> Tensor:
            distinct, places = symbols.unique(return_inverse=True)
            return (of_lag(distinct[:, None] * width + offsets) @ weights)[places]

        def correlation(first: Tensor, second: Tensor) -> Tensor:
            return averaged(first // width - second // width, offsets, (width - offsets.abs()) / width**2)

        def mean(places: Tensor) -> Tensor:
            return averaged(places // width, offsets[-width:] + age, offsets.new_full((width,), 1 / width))

        start = torch.zeros(1, dtype=torch.int64, device="cpu")
        return GainStatistics(correlation, mean, max(0.0, 1 / max(float(correlation(start, start)), 1e-9) - 1))


def _turned(samples: Tensor, phases: Tensor) -> Tensor:
    return samples * torch.complex(phases.cos().float(), phases.sin().float())


class PhaseNoise(Impairment, type="phase_noise"):
    """A random walk of the phase (Wiener), from 0 at the start of each frame, then white noise.

    - `step_deg`: the standard deviation of each sample's step, in degrees.
    """

    def __init__(
        self,
        snr_db: SNR = None,
        step_deg: Annotated[float, Field(ge=0, le=360)] = 0.5,
        subcarriers: Subcarriers = None,
        ebno_db: EbN0 = None,
    ) -> None:
        super().__init__(snr_db, ebno_db)
        self.step, self.waveform = math.radians(step_deg), Waveform(subcarriers)

    def distort(self, samples: Tensor, power: float) -> Tensor:
        return _turned(samples, (torch.randn(samples.shape, device=samples.device) * self.step).cumsum(1))

    def gain_statistics(self, uses: int) -> GainStatistics:
        return self._phase_statistics(uses, lambda lags: (lags.abs() * (-(self.step**2) / 2)).exp(), age=1)


class FrequencyOffset(Impairment, type="frequency_offset"):
    """A phase that grows steadily, from 0 at the start of each frame, then white noise.

    - `offset`: in turns per sample: the offset in Hz over the sample rate.
    """

    def __init__(
        self,
        snr_db: SNR = None,
        offset: Annotated[float, Field(ge=-0.5, le=0.5)] = 1e-4,
        subcarriers: Subcarriers = None,
        ebno_db: EbN0 = None,
    ) -> None:
        super().__init__(snr_db, ebno_db)
        self.offset, self.waveform = offset, Waveform(subcarriers)

    def distort(self, samples: Tensor, power: float) -> Tensor:
        times = torch.arange(samples.shape[1], dtype=torch.float64, device=samples.device)
        return _turned(samples, 2 * math.pi * self.offset * times)

    def gain_statistics(self, uses: int) -> GainStatistics:
        """The receiver knows how large an offset to expect, but not its sign."""
        return self._phase_statistics(uses, lambda lags: (2 * math.pi * self.offset * lags).cos(), age=0)


class Clipped(NamedTuple):
    """A batch's symbols on both sides of the amplifier."""

    before: Tensor
    after: Tensor


class Clipping(Impairment, type="clipping"):
    """An amplifier that limits the amplitude and keeps the phase, then white noise.

    The SNR and `tx_power` refer to the amplifier's input, so the power that it cuts off is lost. What falls out
    of band is filtered away.

    - `backoff_db`: the saturation power over the transmit budget.
    """

    def __init__(
        self,
        snr_db: SNR = None,
        backoff_db: Decibels = 3.0,
        subcarriers: Subcarriers = None,
        oversampling: Oversampling = 4,
        ebno_db: EbN0 = None,
    ) -> None:
        super().__init__(snr_db, ebno_db)
        self.backoff, self.waveform = 10 ** (backoff_db / 10), Waveform(subcarriers, oversampling)
        self.note_key = id(self)  # A receiver's copy of this block must still find the note.

    def distort(self, samples: Tensor, power: float) -> Tensor:
        return samples * (samples.abs().square() / (self.backoff * power)).clamp_min(1).rsqrt()

    def gain_statistics(self, uses: int) -> GainStatistics:
        """Its gain and distortion depend on the signal, so receivers take them from its note."""
        return STEADY

    def _header(self, signal: Signal, distorted: Tensor) -> Header:
        clipped = Clipped(signal.samples.detach(), distorted.detach())
        return dataclasses.replace(signal.header, notes={**signal.header.notes, self.note_key: clipped})
