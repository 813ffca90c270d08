"""Frequency-selective channels of 3GPP TR 38.901, as OFDM sees them."""

import functools
import math
from typing import Annotated, Literal

import torch
from pydantic import Field
from torch import Tensor

from linksim.blocks.base.gain_statistics import GainStatistics
from linksim.blocks.base.limits import Width
from linksim.blocks.base.sionna_adapter.fading import LIGHT, Multipath
from linksim.simulator.common.errors import LinkError
from linksim.simulator.protocol.medium import SNR, Channel, EbN0
from linksim.simulator.protocol.ports import Signal

_STEPS_AT_ONCE = 2**12  # Frames times OFDM symbols: Sionna holds hundreds of rays for each.
_MAX_SYMBOLS = 2**14
_MOST_LATE_POWER = 0.01
_MOST_DOPPLER = 0.05  # Of the spacing. The interference between subcarriers is then 24 dB down.


class TDL(Channel, type="tdl"):
    """A 3GPP tapped delay line over OFDM, of mean power 1.

    A frame fills the subcarriers of one OFDM symbol after another, and starts a new fade. Each symbol of the frame is
    a channel use; the cyclic prefix and unused subcarriers are not counted. The receiver knows each subcarrier's gain.
    Interference between subcarriers and symbols is not simulated, so settings that would cause it are refused.
    """

    family = "tdl"

    def __init__(
        self,
        snr_db: SNR = None,
        model: Annotated[
            Literal["A", "B", "C", "D", "E"],
            Field(
                description="the profile: `A`, `B` and `C` have no line of sight; `D` and `E` have one, at any phase."
            ),
        ] = "A",
        delay_spread: Annotated[
            float,
            Field(
                gt=0,
                le=1e-3,
                description="the RMS delay spread, in seconds. "
                "At most 1% of the power may come after the cyclic prefix.",
            ),
        ] = 100e-9,
        speed: Annotated[
            float, Field(ge=0, description="in m/s. The Doppler shift may be up to 5% of the spacing.")
        ] = 0.0,
        carrier: Annotated[float, Field(ge=1e8, le=1e11, description="in Hz.")] = 3.5e9,
        subcarriers: Annotated[Width, Field(description="per OFDM symbol.")] = 72,
        spacing: Annotated[float, Field(ge=1e3, le=1e7, description="between subcarriers, in Hz.")] = 30e3,
        prefix: Annotated[
            float,
            Field(gt=0, le=1, description="the cyclic prefix as a share of the symbol; by default that of 5G NR."),
        ] = 144 / 2048,
        ebno_db: EbN0 = None,
    ) -> None:
        super().__init__(snr_db, ebno_db)
        self.multipath = Multipath(self.family, model, delay_spread, carrier, speed)
        self.subcarriers, self.spacing, self.period = subcarriers, spacing, (1 + prefix) / spacing
        if speed > (fastest := _MOST_DOPPLER * spacing * LIGHT / carrier):
            raise LinkError(f"at this carrier and spacing, speed can be up to {fastest:.3g} m/s, not {speed:g}.")
        if delay_spread > (longest := prefix / spacing / _reach(self.family, model)):
            raise LinkError(
                f"the cyclic prefix of {prefix / spacing:.3g} s allows a delay_spread of up to {longest:.3g} s with "
                f"model {model}, not {delay_spread:g}. Use a longer prefix or a smaller spacing."
            )

    def gains(self, frames: int, uses: int, device: torch.device) -> Tensor:
        width, symbols = min(self.subcarriers, uses), math.ceil(uses / self.subcarriers)
        if symbols > _MAX_SYMBOLS:
            raise LinkError(f"a frame has up to {_MAX_SYMBOLS:,} OFDM symbols, not {symbols:,}.")
        steps = symbols if self.multipath.speed else 1
        frequencies = (torch.arange(width, device=device) - self.subcarriers // 2) * self.spacing
        parts, at_once = [], max(1, _STEPS_AT_ONCE // steps)
        for start in range(0, frames, at_once):
            paths, delays = self.multipath.paths(min(at_once, frames - start), steps, self.period, device)
            turns = torch.outer(delays[0], frequencies) * (-2 * math.pi)  # These models have fixed delays.
            parts.append(paths @ torch.complex(turns.cos(), turns.sin()))
        return torch.cat(parts).expand(-1, symbols, -1).flatten(1)[:, :uses]

    def forward(self, signal: Signal) -> Signal:
        gains = self.gains(len(signal.samples), signal.uses, signal.samples.device)
        return signal.faded(gains, self.subcarriers).with_noise(self.noise_variance(signal))

    def gain_statistics(self, uses: int) -> GainStatistics:
        def correlation(first: Tensor, second: Tensor) -> Tensor:
            symbols, rows = (first // self.subcarriers - second // self.subcarriers).unique(return_inverse=True)
            carriers, columns = (first % self.subcarriers - second % self.subcarriers).unique(return_inverse=True)
            table = self.multipath.correlation(symbols.double() * self.period, carriers.double() * self.spacing)
            return table[rows, columns]

        return GainStatistics(correlation)


class CDL(TDL, type="cdl"):
    """A 3GPP clustered delay line over OFDM, between isotropic antennas, of mean power 1.

    The receiver moves over the ground, in a new direction for each frame. All else is as for `tdl`.
    """

    family = "cdl"


@functools.cache
def _reach(family: str, model: str) -> float:
    """The delay, in delay spreads, by which all but a trace of the power has arrived."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        paths, delays = Multipath(family, model, 1e-6, 3.5e9, 0.0).paths(2000, 1, 1.0, torch.device("cpu"))
    delays, order = delays[0].sort()
    arrived = paths.abs().square().mean((0, 1))[order].cumsum(0)
    return float(delays[arrived >= (1 - _MOST_LATE_POWER) * arrived[-1]][0]) / 1e-6
