"""Meters for any one wire. The whole transmission is always metered, as tx_power and channel_uses."""

from linksim.blocks.channels.ofdm_waveform import OnWaveform, Oversampling, Subcarriers, Waveform
from linksim.simulator.protocol.block import Block
from linksim.simulator.protocol.ports import Signal, lengths_of
from linksim.simulator.protocol.tallies import Mean, Ratio


class MeasuredPower(Block, type="measured_power"):
    """The mean of |sample|^2."""

    def forward(self, signal: Signal) -> Ratio:
        return Ratio(signal.energy(), signal.uses)


class ChannelUses(Block, type="channel_uses"):
    """Complex symbols per example on this wire."""

    reads_lengths = True

    def forward(self, signal: Signal) -> Mean:
        return Mean(lengths_of(signal), best="lowest")


class PAPR(OnWaveform, type="papr"):
    """The peak power of each frame over its mean power, in dB, averaged over the frames."""

    def __init__(self, subcarriers: Subcarriers = None, oversampling: Oversampling = 4) -> None:
        super().__init__()
        self.waveform = Waveform(subcarriers, oversampling)

    def forward(self, signal: Signal) -> Mean:
        powers = self.waveform.of(signal.samples).abs().square() + 1e-30
        return Mean(10 * (powers.amax(1) / powers.mean(1)).log10(), best="lowest")
