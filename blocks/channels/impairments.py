"""Faults of the radio that the receiver does not know of, and the peak power that provokes clipping."""

import dataclasses
import math
from typing import Annotated

import torch
from pydantic import Field
from torch import Tensor

from linksim.blocks.base.limits import Width
from linksim.blocks.channels.flat import SNR_HELP
from linksim.simulator.protocol.block import SNR, Block, Channel, Decibels
from linksim.simulator.protocol.ports import Signal
from linksim.simulator.protocol.tallies import Mean

Oversampling = Annotated[int, Field(ge=1, le=16)]

_WAVEFORM_HELP = """
    - `subcarriers`: if given, this acts on the OFDM waveform with so many subcarriers, without its cyclic prefix.
      By default it acts on the symbols themselves."""


class Waveform:
    """A frame's samples in time, at unchanged power."""

    def __init__(self, subcarriers: int | None, oversampling: int = 1) -> None:
        self.subcarriers, self.oversampling = subcarriers, oversampling

    def of(self, symbols: Tensor) -> Tensor:
        if self.subcarriers is None:
            return symbols
        width = min(self.subcarriers, symbols.shape[1])
        grid = torch.nn.functional.pad(symbols, (0, -symbols.shape[1] % width)).unflatten(1, (-1, width))
        samples: Tensor = torch.fft.ifft(grid, width * self.oversampling, norm="forward")
        return samples.flatten(1) / math.sqrt(width)

    def symbols(self, samples: Tensor, uses: int) -> Tensor:
        if self.subcarriers is None:
            return samples
        width = min(self.subcarriers, uses)
        grid: Tensor = torch.fft.fft(samples.unflatten(1, (-1, width * self.oversampling)), norm="forward")
        return grid[..., :width].flatten(1)[:, :uses] * math.sqrt(width)


class Impairment(Channel):
    waveform: Waveform

    def distort(self, samples: Tensor, power: float) -> Tensor:
        raise NotImplementedError

    def forward(self, signal: Signal) -> Signal:
        samples = self.waveform.symbols(self.distort(self.waveform.of(signal.samples), signal.power), signal.uses)
        return dataclasses.replace(signal, samples=samples).with_noise(self.noise_variance(signal))


def _turned(samples: Tensor, phases: Tensor) -> Tensor:
    return samples * torch.complex(phases.cos().float(), phases.sin().float())


class PhaseNoise(Impairment, type="phase_noise"):
    __doc__ = f"""A random walk of the phase (Wiener), from 0 at the start of each frame, then white noise.

    - `step_deg`: the standard deviation of each sample's step, in degrees.{_WAVEFORM_HELP}{SNR_HELP}"""

    def __init__(
        self,
        snr_db: SNR | None = None,
        step_deg: Annotated[float, Field(ge=0, le=360)] = 0.5,
        subcarriers: Width | None = None,
        ebno_db: Decibels | None = None,
    ) -> None:
        super().__init__(snr_db, ebno_db)
        self.step, self.waveform = math.radians(step_deg), Waveform(subcarriers)

    def distort(self, samples: Tensor, power: float) -> Tensor:
        return _turned(samples, (torch.randn(samples.shape, device=samples.device) * self.step).cumsum(1))


class FrequencyOffset(Impairment, type="frequency_offset"):
    __doc__ = f"""A phase that grows steadily, from 0 at the start of each frame, then white noise.

    - `offset`: in turns per sample: the offset in Hz over the sample rate.{_WAVEFORM_HELP}{SNR_HELP}"""

    def __init__(
        self,
        snr_db: SNR | None = None,
        offset: Annotated[float, Field(ge=-0.5, le=0.5)] = 1e-4,
        subcarriers: Width | None = None,
        ebno_db: Decibels | None = None,
    ) -> None:
        super().__init__(snr_db, ebno_db)
        self.offset, self.waveform = offset, Waveform(subcarriers)

    def distort(self, samples: Tensor, power: float) -> Tensor:
        times = torch.arange(samples.shape[1], dtype=torch.float64, device=samples.device)
        return _turned(samples, 2 * math.pi * self.offset * times)


class Clipping(Impairment, type="clipping"):
    __doc__ = f"""An amplifier that limits the amplitude and keeps the phase, then white noise.

    The SNR and `tx_power` refer to the amplifier's input, so the power that it cuts off is lost.

    - `backoff_db`: the saturation power over the transmit budget.
    - `oversampling`: of the OFDM waveform. What falls out of band is filtered away.{_WAVEFORM_HELP}{SNR_HELP}"""

    def __init__(
        self,
        snr_db: SNR | None = None,
        backoff_db: Decibels = 3.0,
        subcarriers: Width | None = None,
        oversampling: Oversampling = 4,
        ebno_db: Decibels | None = None,
    ) -> None:
        super().__init__(snr_db, ebno_db)
        self.backoff, self.waveform = 10 ** (backoff_db / 10), Waveform(subcarriers, oversampling)

    def distort(self, samples: Tensor, power: float) -> Tensor:
        return samples * (samples.abs().square() / (self.backoff * power)).clamp_min(1).rsqrt()


class PAPR(Block, type="papr"):
    __doc__ = f"""The peak power of each frame over its mean power, in dB, averaged over the frames.

    - `oversampling`: of the OFDM waveform.{_WAVEFORM_HELP}
    """

    def __init__(self, subcarriers: Width | None = None, oversampling: Oversampling = 4) -> None:
        super().__init__()
        self.waveform = Waveform(subcarriers, oversampling)

    def forward(self, signal: Signal) -> Mean:
        powers = self.waveform.of(signal.samples).abs().square() + 1e-30
        return Mean(10 * (powers.amax(1) / powers.mean(1)).log10())
